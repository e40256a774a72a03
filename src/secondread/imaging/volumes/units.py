"""The physical values of a DICOM frame: rescaled, and as dose or real-world values where the file defines those."""

import numpy as np
from pydicom.dataset import Dataset

from secondread.errors import InputError
from secondread.imaging.dicom import decode_frame, number
from secondread.imaging.dicom_codecs import decode_pixels


def physical_values(data: Dataset, frame: int) -> np.ndarray:
    if data.get("Modality") == "RTDOSE":
        if not (scaling := number(data, "DoseGridScaling")):
            raise InputError("This RT Dose has no DoseGridScaling, so its values have no unit. Export it again.")
        return decode_pixels(data, frame) * np.float64(scaling)
    # A PET's own mapping may be to activity or to any kind of SUV, so one that states its Units is converted by those.
    if (mappings := real_world_mappings(data, frame)) and "Units" not in data and data.get("SamplesPerPixel", 1) == 1:
        return _mapped(decode_pixels(data, frame), mappings)
    if data.get("Modality") in ("NM", "PT") and data.PhotometricInterpretation == "PALETTE COLOR":
        return decode_pixels(data, frame)  # the palette only colours the counts
    return decode_frame(data, frame).intensities()


def real_world_mappings(data: Dataset, frame: int) -> list[Dataset]:
    """Returns the items of a frame's first mapping, which may cover its range in several pieces."""
    per_frame, shared = (data.get(f"{kind}FunctionalGroupsSequence") or [] for kind in ("PerFrame", "Shared"))
    for source in (*per_frame[frame : frame + 1], *shared, data):
        if items := source.get("RealWorldValueMappingSequence"):
            return [item for item in items if item.get("LUTLabel") == items[0].get("LUTLabel")]
    return []


def is_mapped_to_suv(data: Dataset) -> bool:
    mappings = real_world_mappings(data, 0) if "Units" not in data else []
    codes = mappings[0].get("MeasurementUnitsCodeSequence", []) if mappings else []
    return any("SUVbw" in code.get("CodeValue", "") for code in codes)


def _mapped(stored: np.ndarray, mappings: list[Dataset]) -> np.ndarray:
    """A mapping starts from the stored values, in place of the rescale (DICOM PS3.3, C.7.6.16.2.11).

    A value that no item covers has no meaning, and becomes NaN.
    """
    values = np.full(stored.shape, np.nan)
    for item in mappings:
        first = item.get(
            "RealWorldValueFirstValueMapped", item.get("DoubleFloatRealWorldValueFirstValueMapped", -np.inf)
        )
        last = item.get("RealWorldValueLastValueMapped", item.get("DoubleFloatRealWorldValueLastValueMapped", np.inf))
        covered = (stored >= first) & (stored <= last)
        if "RealWorldValueLUTData" in item:
            values[covered] = np.atleast_1d(item.RealWorldValueLUTData)[stored[covered].astype(int) - first]
        else:
            values[covered] = stored[covered] * np.float64(item.RealWorldValueSlope) + item.RealWorldValueIntercept
    return values
