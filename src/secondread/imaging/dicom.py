"""Single-frame DICOM."""

from io import BytesIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut

from secondread.errors import InputError
from secondread.imaging.dicom_codecs import decode_pixels
from secondread.imaging.image import Image, require_size

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as for pictures


def patient_id(content: bytes) -> str:
    header = pydicom.dcmread(BytesIO(content), force=True, stop_before_pixels=True)
    return str(header.get("PatientID") or "").strip()


def decode_dicom(content: bytes) -> Image:
    data = pydicom.dcmread(BytesIO(content), force=True)
    if not any(name in data for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise InputError(
            "This DICOM file has no pixel data: it is truncated, or it is not an image. Export the image again."
        )
    require_size(int(data.Rows), int(data.Columns))
    if (frames := int(data.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"This DICOM file has {frames} frames. Export each image as its own file.")
    if "TransferSyntaxUID" not in data.file_meta:
        implicit, little_endian = data.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    stored = decode_pixels(data)
    bits = int(data.get("BitsStored") or data.BitsAllocated)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, data)
        bits = 8 if stored.max() < 256 else 16
    if stored.ndim == 3:
        return Image(stored[..., :3] @ _LUMA, (0, 2**bits - 1))
    return _grey(stored, bits, data)


def _grey(stored: np.ndarray, bits: int, data: Dataset) -> Image:
    inverted = data.PhotometricInterpretation == "MONOCHROME1"
    scale = _frame_group(data, "PixelValueTransformationSequence")
    slope, intercept = _number(scale, "RescaleSlope") or 1.0, _number(scale, "RescaleIntercept") or 0.0
    if data.get("ModalityLUTSequence"):
        pixels = apply_modality_lut(stored, data)
    elif (slope, intercept) != (1, 0):
        pixels = stored * np.float32(slope) + np.float32(intercept)
    elif stored.dtype.kind == "u":
        return Image(stored, (0, 2**bits - 1), inverted)
    else:
        pixels = stored
    shown = _frame_group(data, "FrameVOILUTSequence")
    centre, width = _number(shown, "WindowCenter"), _number(shown, "WindowWidth")
    span = None
    if centre is not None and width is not None and width > 0:
        # The default linear function stops one unit short of the width (DICOM PS3.3, C.11.2.1.2).
        short = width > 1 and (shown.get("VOILUTFunction") or "LINEAR") == "LINEAR"
        span = (centre - width / 2, centre + width / 2 - short)
    return Image(pixels, span, inverted, hounsfield=data.get("Modality") == "CT")


def _frame_group(data: Dataset, name: str) -> Dataset:
    """Enhanced DICOM keeps the rescale and the window in functional groups."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if data.get(groups) and data[groups][0].get(name):
            return data[groups][0][name][0]
    return data


def _number(data: Dataset, name: str) -> float | None:
    value = data.get(name)
    value = value[0] if isinstance(value, MultiValue) else value
    return None if value in (None, "") else float(value)
