"""PET as body-weight SUV. docs/volumes.md gives the rules."""

import math
from collections.abc import Sequence
from datetime import datetime, time, timedelta

import numpy as np
from pydicom.dataset import Dataset
from pydicom.valuerep import DA, DT, TM

from secondread.errors import InputError
from secondread.imaging.dicom import number

_PHILIPS_TO_SUV, _PHILIPS_TO_ACTIVITY = 0x7053_1000, 0x7053_1009
_SCAN_STARTS = {"GE": 0x0009_100D, "SIEMENS": 0x0071_1022}  # private date-times
_MOST_HALF_LIVES = 10


def suv_factors(headers: Sequence[Dataset], remarks: list[str]) -> list[float]:
    """Returns, for each slice, the factor from its rescaled values to body-weight SUV."""
    acquired = [moment for header in headers if (moment := _moment(header, "Acquisition"))]
    return [_factor(header, min(acquired, default=None), remarks) for header in headers]


def _refusal(cause: str) -> InputError:
    return InputError(
        f"This PET cannot be converted to SUV: {cause}. Export it with that attribute, or as SUV in NIfTI."
    )


def _positive(source: Dataset, name: str) -> float:
    if not (value := number(source, name)) or not value > 0:
        raise _refusal(f"{name} is missing or not positive")
    return value


def _factor(header: Dataset, earliest: datetime | None, remarks: list[str]) -> float:
    if "ATTN" not in (header.get("CorrectedImage") or ()):
        raise _refusal("CorrectedImage lacks ATTN, so it is not corrected for attenuation")
    if number(header, "RescaleIntercept"):
        raise _refusal("RescaleIntercept is not zero")
    units, kind = header.get("Units"), header.get("SUVType") or "BW"
    if units == "GML":
        return 1 if kind == "BW" else _weight(header, remarks) / _lean_mass(header, kind, remarks)
    if units == "CM2ML":
        weight = _weight(header, remarks)
        surface = 0.007184 * _height(header, remarks) ** 0.725 * weight**0.425  # Du Bois, in square metres
        return weight / (10 * surface)
    to_activity = 1.0
    if units == "CNTS":
        if to_suv := float(_private(header, "PHILIPS", _PHILIPS_TO_SUV) or 0):
            return to_suv
        if not (to_activity := float(_private(header, "PHILIPS", _PHILIPS_TO_ACTIVITY) or 0)):
            raise _refusal("Units is CNTS, without Philips' scale factor (7053,1000) or (7053,1009)")
    elif units != "BQML":
        raise _refusal(f"Units is {units or 'missing'}, and not BQML, GML, CM2ML or CNTS")
    return to_activity * 1000 * _weight(header, remarks) / _decayed_dose(header, earliest, remarks)


def _private(header: Dataset, maker: str, tag: int) -> str:
    """Anonymised files often lack the creator of a private block, so it is read by its number."""
    if tag not in header or maker not in str(header.get("Manufacturer", "")).upper():
        return ""
    value = header[tag].value
    return value.decode("ascii", "replace").strip("\0 ") if isinstance(value, bytes) else str(value or "")


def _weight(header: Dataset, remarks: list[str]) -> float:
    """In kilograms."""
    if (weight := _positive(header, "PatientWeight")) > 1000:
        remarks.append("PatientWeight is over 1,000, and is taken to be in grams")
        return weight / 1000
    return weight


def _height(header: Dataset, remarks: list[str]) -> float:
    """In centimetres."""
    if (size := _positive(header, "PatientSize")) > 3:
        remarks.append("PatientSize is over 3, and is taken to be in centimetres")
        return size
    return 100 * size


def _lean_mass(header: Dataset, kind: str, remarks: list[str]) -> float:
    """Returns the mass, in kilograms, that the scanner's SUV was normalised by."""
    if kind not in ("LBM", "LBMJAMES128", "LBMJANMA", "IBW"):
        raise _refusal(f"SUVType is {kind}, and not BW, LBM, LBMJAMES128, LBMJANMA or IBW")
    weight, height = _weight(header, remarks), _height(header, remarks)
    square, bmi = (weight / height) ** 2, weight / (height / 100) ** 2
    male, female = {
        "LBM": (1.10 * weight - 120 * square, 1.07 * weight - 148 * square),
        "LBMJAMES128": (1.10 * weight - 128 * square, 1.07 * weight - 148 * square),
        "LBMJANMA": (9270 * weight / (6680 + 216 * bmi), 9270 * weight / (8780 + 244 * bmi)),
        "IBW": (48 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }[kind]
    mass = {"M": male, "F": female, "O": (male + female) / 2}.get(header.get("PatientSex", ""))
    if mass is None:
        raise _refusal("PatientSex is missing")
    if mass <= 0:
        raise _refusal(f"PatientWeight and PatientSize give no positive {kind}")
    return mass


def _decayed_dose(header: Dataset, earliest: datetime | None, remarks: list[str]) -> float:
    """Returns the injected activity, in becquerels, at the time to which the slice is corrected."""
    if not header.get("RadiopharmaceuticalInformationSequence"):
        raise _refusal("RadiopharmaceuticalInformationSequence is missing")
    tracer, correction = header.RadiopharmaceuticalInformationSequence[0], header.get("DecayCorrection")
    if (dose := _positive(tracer, "RadionuclideTotalDose")) < 1e4:
        remarks.append("RadionuclideTotalDose is under 10,000, and is taken to be in MBq")
        dose *= 1e6
    elif dose < 1e6:
        raise _refusal(f"RadionuclideTotalDose is {dose:g}, which is implausible both in Bq and in MBq")
    if correction == "ADMIN":
        return dose
    if correction not in ("START", "NONE"):
        raise _refusal(f"DecayCorrection is {correction or 'missing'}, and not START, ADMIN or NONE")
    half_life = _positive(tracer, "RadionuclideHalfLife")
    reference = _start(header, earliest, half_life) if correction == "START" else _frame_mean(header, half_life)
    elapsed = (reference - _injection(tracer, reference)).total_seconds()
    if not 0 <= elapsed <= _MOST_HALF_LIVES * half_life:
        raise _refusal(f"RadiopharmaceuticalStartTime puts the scan {elapsed / 3600:.1f} hours after the injection")
    return dose * 2 ** (-elapsed / half_life)


def _start(header: Dataset, earliest: datetime | None, half_life: float) -> datetime:
    for maker, tag in _SCAN_STARTS.items():
        if stated := _private(header, maker, tag):
            return _date_time(stated)
    # A series that was processed later carries the time of that, and not of the scan.
    if (series := _moment(header, "Series")) and (earliest is None or series <= earliest):
        return series
    if (offset := number(header, "FrameReferenceTime")) is None:
        raise _refusal("FrameReferenceTime is missing, and SeriesTime is not that of the scan")
    return _frame_mean(header, half_life) - timedelta(milliseconds=offset)


def _frame_mean(header: Dataset, half_life: float) -> datetime:
    """Returns the moment at which the activity equalled its mean over the frame."""
    if not (acquired := _moment(header, "Acquisition")):
        raise _refusal("AcquisitionDate or AcquisitionTime is missing")
    rate = math.log(2) / half_life
    decay = rate * _positive(header, "ActualFrameDuration") / 1000
    return acquired + timedelta(seconds=float(np.log(decay / -np.expm1(-decay))) / rate)


def _injection(tracer: Dataset, scan: datetime) -> datetime:
    if stated := tracer.get("RadiopharmaceuticalStartDateTime"):
        return _date_time(str(stated))
    if not (clock := tracer.get("RadiopharmaceuticalStartTime")):
        raise _refusal("RadiopharmaceuticalStartTime is missing")
    injected = datetime.combine(scan.date(), _clock(clock))
    return injected - timedelta(days=injected > scan)


def _moment(header: Dataset, kind: str) -> datetime | None:
    day, clock = header.get(f"{kind}Date") or header.get("SeriesDate"), header.get(f"{kind}Time")
    return datetime.combine(DA(str(day)), _clock(clock)) if day and clock else None


def _clock(text: object) -> time:
    return TM(str(text).replace(":", ""))


def _date_time(text: str) -> datetime:
    """The other times of a series have no zone, so this one drops its own."""
    stated = DT(text)
    return datetime.combine(stated.date(), stated.time())
