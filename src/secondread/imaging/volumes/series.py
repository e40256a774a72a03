"""A DICOM series, of single-frame files or of multi-frame ones."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom.dataset import Dataset

from secondread.errors import InputError, counted
from secondread.imaging.dicom import decode_frame, frame_count, frame_group, parse, patient_id, read_header
from secondread.imaging.volumes.outlines import OUTLINES
from secondread.imaging.volumes.volume import LPS_TO_RAS, Volume

_LOCALIZER_SLICES = 3  # a series of at most this many, beside a longer one, is taken for a localizer


class _Slice(NamedTuple):
    path: Path
    frame: int
    header: Dataset
    position: np.ndarray | None
    directions: np.ndarray
    """Of a row, then of a column."""


def open_series(paths: list[Path]) -> Volume:
    slices = _one_series(paths)
    first = slices[0]
    measures = frame_group(first.header, first.frame, "PixelMeasuresSequence")
    between_rows, between_columns = map(float, measures.get("PixelSpacing") or (1, 1))
    normal = np.cross(*first.directions)
    step = normal * float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 1)
    placed = all(one.position is not None for one in slices)
    origin = np.zeros(3)
    if placed:
        slices.sort(key=lambda one: float(np.dot(np.array(one.position), normal)))
        positions = np.array([one.position for one in slices])
        origin, step = positions[0], _even_step(positions, normal) if len(slices) > 1 else step
    else:
        slices.sort(key=lambda one: (_number(one), one.frame))
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [first.directions[0] * between_columns, first.directions[1] * between_rows, step, origin]
    )

    def planes() -> Iterator[np.ndarray]:
        load = lru_cache(1)(lambda path: parse(path.read_bytes()))
        for one in slices:
            try:
                yield decode_frame(load(one.path), one.frame).intensities().T
            except InputError as error:
                raise InputError(f"In '{one.path.name}': {error}") from None

    numbers = tuple(map(_number, slices))
    return Volume(
        (int(first.header.Columns), int(first.header.Rows), len(slices)),
        LPS_TO_RAS @ affine,
        planes,
        placed=placed,
        measured=bool(measures.get("PixelSpacing")),
        numbers=numbers if len(set(numbers)) == len(numbers) else (),
        slice_axis=2,
        patient=patient_id(first.header),
        hounsfield=first.header.get("Modality") == "CT",
        frame=str(first.header.get("FrameOfReferenceUID") or ""),
    )


def _one_series(paths: list[Path]) -> list[_Slice]:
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
        for one in _slices(path, header):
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
        s for s in stacks.values() if len(s) > _LOCALIZER_SLICES and "LOCALIZER" not in s[0].header.get("ImageType", ())
    ]
    scans = scans or [s for s in stacks.values() if len(s) == max(map(len, stacks.values()))]
    if len(scans) > 1:
        described = [
            f"series {s[0].header.get('SeriesNumber', '?')} '{s[0].header.get('SeriesDescription', '')}' "
            f"({counted(len(s), 'slice')}, such as {s[0].path.name}, UID {s[0].header.get('SeriesInstanceUID')})"
            for s in scans
        ]
        raise InputError(f"This holds {len(scans)} series: {'; '.join(described)}. Put each in its own folder.")
    return scans[0]


def _slices(path: Path, header: Dataset) -> Iterator[_Slice]:
    frames = frame_count(header)
    if frames > 100_000:
        raise InputError(f"'{path.name}' claims {frames:,} frames, over the limit of 100,000. Export it again.")
    for frame in range(frames):
        place = frame_group(header, frame, "PlanePositionSequence")
        orientation = frame_group(header, frame, "PlaneOrientationSequence").get("ImageOrientationPatient")
        directions = np.reshape(np.array(orientation or (1, 0, 0, 0, 1, 0), float), (2, 3))
        position = np.array(place.ImagePositionPatient, float) if place.get("ImagePositionPatient") else None
        if position is not None and place is header and frames > 1:  # one position for all frames
            offsets, gap = (
                header.get("GridFrameOffsetVector"),
                header.get("SpacingBetweenSlices") or header.get("SliceThickness"),
            )
            along = float(offsets[frame]) - float(offsets[0]) if offsets else frame * float(gap or 1)
            position = position + along * np.cross(*directions)
        yield _Slice(path, frame, header, position, directions)


def _even_step(positions: np.ndarray, normal: np.ndarray) -> np.ndarray:
    gaps = np.diff(positions @ normal)
    if gaps.min() < 1e-3:
        raise InputError(
            "Several slices share a position, as in a diffusion, dynamic or multi-echo series. "
            "Convert it to NIfTI, for instance with dcm2niix."
        )
    counts = Counter(gaps.round(2).tolist())
    usual = min(counts, key=lambda gap: (-counts[gap], gap))
    if (odd := np.flatnonzero(np.abs(gaps - usual) > 0.1 * usual + 0.01)).size:
        raise InputError(
            f"A slice is missing, or the spacing is uneven: the gap after slice {odd[0] + 1} is "
            f"{gaps[odd[0]]:.4g} mm, and the usual gap {usual:.4g} mm. Export the whole series again."
        )
    return (positions[-1] - positions[0]) / (len(positions) - 1)  # not along the normal, if the gantry was tilted


def _number(one: _Slice) -> int:
    return one.frame + 1 if frame_count(one.header) > 1 else int(one.header.get("InstanceNumber") or 0)
