"""A DICOM series, of single-frame files or of multi-frame ones."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom.dataset import Dataset

from secondread.errors import InputError, counted
from secondread.imaging.dicom import decode_frame, frame_count, frame_group, number, parse, patient_id, read_header
from secondread.imaging.headers import FEWEST_SLICES, OUTLINES
from secondread.imaging.volumes.stacking import SAME_PLACE, even_runs, evenly_sampled
from secondread.imaging.volumes.suv import suv_factors
from secondread.imaging.volumes.units import is_mapped_to_suv, physical_values
from secondread.imaging.volumes.volume import LPS_TO_RAS, Volume

_CENTIMETRES = 3  # DICOM's code for the unit of an ultrasound region


class _Slice(NamedTuple):
    path: Path
    frame: int
    header: Dataset
    position: np.ndarray | None
    directions: np.ndarray
    """Of a row, then of a column."""


def open_series(paths: list[Path], as_mask: bool, as_stored: bool, remarks: list[str]) -> Volume:
    slices = _one_series(paths, as_stored)
    first, values = slices[0], _values(slices, as_mask or as_stored, remarks)
    measures = frame_group(first.header, first.frame, "PixelMeasuresSequence")
    spacing = measures.get("PixelSpacing") or (None if as_stored else _detector_spacing(first.header))
    between_rows, between_columns = map(float, spacing or (1, 1))
    normal, placed = np.cross(*first.directions), all(one.position is not None for one in slices)
    lone_step = normal * abs(float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 1))

    def volume(phases: list[list[_Slice]], step: np.ndarray | None = None) -> Volume:
        stack, numbers = phases[0], tuple(map(_number, phases[0]))
        positions = np.array([one.position if placed else np.zeros(3) for one in stack])
        if step is None:  # not along the normal, if the gantry was tilted
            step = (positions[-1] - positions[0]) / (len(stack) - 1) if placed and len(stack) > 1 else lone_step
        affine = np.eye(4)
        affine[:3] = np.column_stack([*first.directions * [[between_columns], [between_rows]], step, positions[0]])
        return Volume(
            (int(first.header.Columns), int(first.header.Rows), len(stack)),
            LPS_TO_RAS @ affine,
            lambda: (values(one) for phase in phases for one in phase),
            len(phases),
            placed=placed,
            measured=bool(spacing),
            numbers=numbers if len(set(numbers)) == len(numbers) else (),
            slice_axis=2,
            patient=patient_id(first.header),
            hounsfield=first.header.get("Modality") == "CT",
            frame=str(first.header.get("FrameOfReferenceUID") or ""),
            series=str(first.header.get("SeriesInstanceUID") or ""),
        )

    if not placed:
        return volume([sorted(slices, key=lambda one: (_number(one), one.frame))])
    phases = _phases(slices, normal)
    positions = np.array([one.position for one in phases[0]])
    heights = positions @ normal
    if len(runs := even_runs(heights, list(map(_number, phases[0])))) == 1:
        return volume(phases)
    nearest, gap = evenly_sampled(heights, runs)
    step = (positions[-1] - positions[0]) * gap / (heights[-1] - heights[0])
    stretches = tuple(volume([phase[run] for phase in phases]) for run in runs)
    return replace(volume([[phase[k] for k in nearest] for phase in phases], step), runs=stretches)


def _values(slices: list[_Slice], as_stored: bool, remarks: list[str]) -> Callable[[_Slice], np.ndarray]:
    """Returns the function that reads a slice's plane, in its physical unit or else only rescaled."""
    factors, first = {}, slices[0].header
    if first.get("Modality") == "PT" and not as_stored and not is_mapped_to_suv(first):
        headers = {one.path: one.header for one in slices}
        factors = dict(zip(headers, suv_factors(list(headers.values()), remarks), strict=True))
    load = lru_cache(1)(lambda path: parse(path.read_bytes()))

    def read(one: _Slice) -> np.ndarray:
        try:
            data = load(one.path)
            plane = decode_frame(data, one.frame).intensities() if as_stored else physical_values(data, one.frame)
        except InputError as error:
            raise InputError(f"In '{one.path.name}': {error}") from None
        return plane.T * np.float64(factors[one.path]) if factors else plane.T

    return read


def _detector_spacing(header: Dataset) -> list[float] | None:
    """Returns the pixel size of a radiograph, a scanned film or an ultrasound image, which have no PixelSpacing."""
    if stated := header.get("ImagerPixelSpacing") or header.get("NominalScannedPixelSpacing"):
        return [float(size) for size in stated]
    for region in header.get("SequenceOfUltrasoundRegions", []):
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES:
            return [10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX)]
    return None


def _phases(slices: list[_Slice], normal: np.ndarray) -> list[list[_Slice]]:
    """Returns the slices in order of position: one stack, or one for each time point or echo."""
    slices = sorted(slices, key=lambda one: float(np.dot(np.array(one.position), normal)))
    heights = np.array([one.position for one in slices]) @ normal
    bounds = [0, *np.flatnonzero(np.diff(heights) > SAME_PLACE) + 1, len(slices)]
    places = [sorted(slices[start:stop], key=_time) for start, stop in pairwise(bounds)]
    if len(places) < len(slices) and (len(places) == 1 or len(set(map(len, places))) > 1 or _is_diffusion(slices)):
        raise InputError(
            "Several slices share a position, and they are of a diffusion series or do not make whole phases. "
            "Convert it to NIfTI, for instance with dcm2niix."
        )
    return [list(phase) for phase in zip(*places, strict=True)]


def _time(one: _Slice) -> tuple[float, ...]:
    content = frame_group(one.header, one.frame, "FrameContentSequence")
    names = (
        "TemporalPositionIndex",
        "TemporalPositionIdentifier",
        "EchoNumbers",
        "FrameReferenceTime",
        "AcquisitionNumber",
    )
    return (*(number(content, name) or 0 for name in names), _number(one))


def _is_diffusion(slices: list[_Slice]) -> bool:
    first = slices[0].header
    named = re.search("dwi|dti|diff", f"{first.get('SeriesDescription', '')} {first.get('ImageType', '')}", re.I)
    groups = (frame_group(one.header, one.frame, "MRDiffusionSequence") for one in slices)
    return bool(named) or any(number(group, "DiffusionBValue") for group in groups)


def _one_series(paths: list[Path], as_stored: bool) -> list[_Slice]:
    stacks: dict[tuple[object, ...], list[_Slice]] = {}
    seen, outlines = set(), False
    for path in paths:
        header = read_header(path)
        kind = header.get("SOPClassUID")
        if kind in OUTLINES or "Rows" not in header:
            if kind is None or "Image" in kind.name:
                raise InputError(f"'{path.name}' is truncated or damaged. Copy or export the series again.")
            outlines |= kind in OUTLINES
            continue
        for one in _slices(path, header, as_stored):
            # The same slice may have been copied in twice.
            stack = (header.get("SeriesInstanceUID"), header.Rows, header.Columns)
            identity = (stack, header.get("SOPInstanceUID") or path, one.frame, str(one.position), _number(one))
            if identity not in seen:
                seen.add(identity)
                ways = (
                    key
                    for key, others in stacks.items()
                    if np.allclose(others[0].directions, one.directions, atol=0.01)
                )
                stacks.setdefault(next((key for key in ways if key[:3] == stack), (*stack, len(stacks))), []).append(
                    one
                )
    if not stacks:
        found = (
            "RTSTRUCT or DICOM-SEG, which is a mask. Give it as that, and its series as the image"
            if outlines
            else "no DICOM image. Check the path"
        )
        raise InputError(f"This holds {found}.")
    scans = [
        s for s in stacks.values() if len(s) >= FEWEST_SLICES and "LOCALIZER" not in s[0].header.get("ImageType", ())
    ]
    scans = scans or [s for s in stacks.values() if len(s) == max(map(len, stacks.values()))]
    if len(scans) > 1:
        described = [
            f"series {s[0].header.get('SeriesNumber', '?')} '{s[0].header.get('SeriesDescription', '')}' "
            f"({counted(len(s), 'slice')}, such as {s[0].path.name}, UID {s[0].header.get('SeriesInstanceUID')})"
            for s in scans
        ]
        raise InputError(
            f"This holds {len(scans)} series: {'; '.join(described)}. Choose one with --series, or "
            "put each in its own folder."
        )
    return scans[0]


def _slices(path: Path, header: Dataset, as_stored: bool) -> Iterator[_Slice]:
    frames = frame_count(header)
    if frames > 100_000:
        raise InputError(f"'{path.name}' claims {frames:,} frames, over the limit of 100,000. Export it again.")
    # SPECT keeps the first slice's place with its detector. Its other slices follow by a spacing that has a sign.
    detectors = [] if as_stored else header.get("DetectorInformationSequence", [])
    detector = next((one for one in detectors if one.get("ImagePositionPatient")), None)
    for frame in range(frames):
        place = detector or frame_group(header, frame, "PlanePositionSequence")
        facing = detector or frame_group(header, frame, "PlaneOrientationSequence")
        orientation = facing.get("ImageOrientationPatient")
        directions = np.reshape(np.array(orientation or (1, 0, 0, 0, 1, 0), float), (2, 3))
        position = np.array(place.ImagePositionPatient, float) if place.get("ImagePositionPatient") else None
        if position is not None and (place is header or detector) and frames > 1:  # one position for all frames
            offsets, gap = (
                header.get("GridFrameOffsetVector"),
                header.get("SpacingBetweenSlices") or header.get("SliceThickness"),
            )
            along = float(offsets[frame]) - float(offsets[0]) if offsets else frame * float(gap or 1)
            position = position + along * np.cross(*directions)
        yield _Slice(path, frame, header, position, directions)


def _number(one: _Slice) -> int:
    return one.frame + 1 if frame_count(one.header) > 1 else int(one.header.get("InstanceNumber") or 0)
