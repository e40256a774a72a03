"""The frames of a DICOM file."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi

from secondread.errors import InputError
from secondread.imaging.dicom_codecs import decode_pixels
from secondread.imaging.image import Image, require_size, stretched

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as for pictures


def read_header(source: BytesIO | Path) -> Dataset:
    return pydicom.dcmread(source, force=True, stop_before_pixels=True)


def patient_id(header: Dataset) -> str:
    return str(header.get("PatientID") or "").strip()


def parse(content: bytes) -> Dataset:
    """A file that holds pixels, checked before any are decoded."""
    data = pydicom.dcmread(BytesIO(content), force=True)
    if not any(name in data for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise InputError(
            "This DICOM file has no pixel data: it is truncated, or it is not an image. Export the image again."
        )
    require_size(int(data.Rows), int(data.Columns))
    if "TransferSyntaxUID" not in data.file_meta:
        implicit, little_endian = data.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return data


def frame_count(data: Dataset) -> int:
    return int(data.get("NumberOfFrames") or 1)


def decode_dicom(content: bytes) -> Image:
    data = parse(content)
    if frame_count(data) > 1:
        raise InputError(f"This DICOM file has {frame_count(data)} frames. Export each image as its own file.")
    return decode_frame(data, 0)


def decode_frame(data: Dataset, frame: int) -> Image:
    stored = decode_pixels(data, frame)
    bits = int(data.get("BitsStored") or data.BitsAllocated)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, data)
        bits = 8 if stored.max() < 256 else 16
    if stored.ndim == 3:
        return Image(stored[..., :3] @ _LUMA, (0, 2**bits - 1), display=lambda luma: stretched(luma, 0, 2**bits - 1))
    return _grey(stored, bits, data, frame)


def _grey(stored: np.ndarray, bits: int, data: Dataset, frame: int) -> Image:
    inverted, ct = data.PhotometricInterpretation == "MONOCHROME1", data.get("Modality") == "CT"
    scale, shown = (frame_group(data, frame, f"{name}Sequence") for name in ("PixelValueTransformation", "FrameVOILUT"))
    slope, intercept = number(scale, "RescaleSlope") or 1.0, number(scale, "RescaleIntercept") or 0.0
    pixels, span = stored, _window(shown)
    if data.get("ModalityLUTSequence"):
        pixels = apply_modality_lut(stored, data)
    elif (slope, intercept) != (1, 0):
        pixels = stored * np.float64(slope) + intercept
    elif stored.dtype.kind == "u" and not (ct and bits > 8 and "RescaleIntercept" in scale):
        span, ct = (0, 2**bits - 1), False
    return Image(pixels, span, inverted, ct, _display(shown, data), _padding(stored, data))


def _window(shown: Dataset) -> tuple[float, float] | None:
    """Returns the ends of the first window."""
    centre, width = number(shown, "WindowCenter"), number(shown, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    # The default linear function stops one unit short of the width (DICOM PS3.3, C.11.2.1.2).
    short = width > 1 and (shown.get("VOILUTFunction") or "LINEAR") == "LINEAR"
    return centre - width / 2, centre + width / 2 - short


def _display(shown: Dataset, data: Dataset) -> Callable[[np.ndarray], np.ndarray] | None:
    """Returns the first VOI LUT or, without one, the first window."""
    if tables := shown.get("VOILUTSequence"):
        (lookup := Dataset()).VOILUTSequence = tables[:1]
        lookup.file_meta, depth = data.file_meta, tables[0].LUTDescriptor[2]
        return lambda pixels: apply_voi(np.rint(pixels).astype(np.int32), lookup) * (255 / (2**depth - 1))
    if not (ends := _window(shown)):
        return None
    low, high = ends
    if shown.get("VOILUTFunction") == "SIGMOID":
        return lambda pixels: 127.5 * (1 + np.tanh(2 * (pixels - (low + high) / 2) / (high - low)))
    return lambda pixels: stretched(pixels, low, high)


def _padding(stored: np.ndarray, data: Dataset) -> np.ndarray | None:
    ends = [data.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    ends = [int.from_bytes(end, "little") if isinstance(end, bytes) else end for end in ends if end is not None]
    # Some scanners write a signed image's padding as an unsigned number.
    ends = [end - 65536 if stored.dtype.kind == "i" and end > 32767 else end for end in ends]
    return (stored >= min(ends)) & (stored <= max(ends)) if ends else None


def frame_group(data: Dataset, frame: int, name: str) -> Dataset:
    """Enhanced DICOM keeps a frame's place, rescale and window in functional groups."""
    for groups, place in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if data.get(groups) and data[groups][place].get(name):
            return data[groups][place][name][0]
    return data


def number(data: Dataset, name: str) -> float | None:
    value = data.get(name)
    value = value[0] if isinstance(value, MultiValue) else value
    return None if value in (None, "") else float(value)
