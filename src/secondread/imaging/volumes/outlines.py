"""Masks that DICOM keeps by name: RTSTRUCT contours and SEG objects."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset

from secondread.errors import InputError, listed
from secondread.imaging.dicom import frame_count, frame_group, parse, read_header
from secondread.imaging.dicom_codecs import decode_pixels
from secondread.imaging.volumes.mask import Mask, read_mask
from secondread.imaging.volumes.volume import LPS_TO_RAS, Volume, require_region_size

OUTLINES = (
    uid.RTStructureSetStorage,
    uid.SegmentationStorage,
    "1.2.840.10008.5.1.4.1.1.66.7",
)  # the last is a label map
_OFF_PLANE = 0.25  # of a slice's thickness
_ON_IT = 1e-5  # voxels: the precision of coordinates that were kept as 32-bit numbers


def read_outlines(files: list[Path], image: Volume, name: str, remarks: list[str]) -> Mask | None:
    """None if the files are plain images."""
    found = {path: header for path in files if (header := read_header(path)).get("SOPClassUID") in OUTLINES}
    if not found:
        return None
    if not image.placed:
        raise InputError("It is drawn in the patient's coordinates, and the image has none. Give the DICOM series.")
    offered = [(path, number, title) for path, header in found.items() for number, title in _regions(header).items()]
    chosen = [offered[place] for place in _choose([title for _, _, title in offered], name)]
    if len({path for path, _, _ in chosen}) > 1:
        raise InputError("The regions to be joined lie in different files. Name one, or join them beforehand.")
    path, numbers = chosen[0][0], [number for _, number, _ in chosen]
    frames = {
        one.get("FrameOfReferenceUID")
        for one in (found[path], *found[path].get("ReferencedFrameOfReferenceSequence", []))
    }
    if image.frame and any(frames) and image.frame not in frames:
        remarks.append("The mask names another frame of reference than the image. Look at it with `check`")
    if found[path].SOPClassUID == uid.RTStructureSetStorage:
        return _filled(found[path], numbers, image)
    return read_mask(_segments(parse(path.read_bytes()), numbers, image), remarks)


def _regions(header: Dataset) -> dict[int, str]:
    """Those of a structure set that enclose nothing, such as reference points, are no choice."""
    if header.SOPClassUID != uid.RTStructureSetStorage:
        segments = {int(one.SegmentNumber): str(one.get("SegmentLabel", "")) for one in header.SegmentSequence}
        return {number: title for number, title in segments.items() if number}  # 0 is a label map's background
    drawn = {int(one.ReferencedROINumber) for one in header.get("ROIContourSequence", []) if _closed(one)}
    titles = {int(one.ROINumber): str(one.get("ROIName", "")) for one in header.StructureSetROISequence}
    return {number: title for number, title in titles.items() if number in drawn}


def _closed(region: Dataset) -> list[Dataset]:
    return [one for one in region.get("ContourSequence", []) if one.ContourGeometricType.startswith("CLOSED")]


def _choose(titles: list[str], name: str) -> list[int]:
    """The first of the names between commas that is there. A plus sign joins regions, and a star matches anything."""

    def matching(pattern: str) -> list[int]:
        plain, folded = pattern.strip(), [title.strip().casefold() for title in titles]
        return (
            [place for place, title in enumerate(titles) if title.strip() == plain]
            or [place for place, title in enumerate(folded) if title == plain.casefold()]
            or [place for place, title in enumerate(folded) if fnmatchcase(title, plain.casefold().replace("[", "[[]"))]
        )

    if not titles:
        raise InputError("It holds no closed contour or segment. Export the regions again.")
    for choice in [name or "*", *name.split(",")]:
        for parts in ([matching(choice)], [matching(part) for part in choice.split("+")]):
            if all(len(places) == 1 for places in parts):
                return [places[0] for places in parts]
            if all(parts):
                unclear = listed([titles[place] for place in max(parts, key=len)], 100)
                raise InputError(f"It could mean any of the regions {unclear}. Choose one with --mask-name.")
    raise InputError(f"It has no region '{name}', only {listed(titles, 100)}. Correct --mask-name.")


def _filled(header: Dataset, numbers: list[int], image: Volume) -> Mask:
    """A voxel is inside if its centre is on one of its slice's contours, or within an odd number of them."""
    to_index, contours = np.linalg.inv(image.affine) @ LPS_TO_RAS, []
    for region in header.ROIContourSequence:
        if int(region.ReferencedROINumber) in numbers:
            label = 1 + numbers.index(int(region.ReferencedROINumber))
            contours += [(label, _points(one) @ to_index[:3, :3].T + to_index[:3, 3]) for one in _closed(region)]
    every = np.vstack([points for _, points in contours])
    across = int(np.max([np.ptp(points, axis=0) for _, points in contours], axis=0).argmin())
    if np.abs(every[:, across] - np.rint(every[:, across])).max() > _OFF_PLANE or any(
        np.ptp(p[:, across]) > 2 * _OFF_PLANE for _, p in contours
    ):
        raise InputError("Its contours do not lie on the image's slices. Give the series that they were drawn on.")
    corner = np.floor(every.min(axis=0)).astype(int)
    size = np.ceil(every.max(axis=0)).astype(int) - corner + 1
    require_region_size(size.prod())
    labels = np.zeros(size, np.uint8)
    for label in range(1, len(numbers) + 1):
        flips, touched = np.zeros((2, size[across], *np.delete(size, across)), bool)
        for points in (points - corner for own, points in contours if own == label):
            plane, polygon = round(points[0, across]), np.delete(points, across, axis=1)
            met = _crossings(polygon)
            np.logical_xor.at(flips[plane], tuple(np.ceil(met).astype(int).T), True)
            met = np.vstack([met, _crossings(polygon[:, ::-1])[:, ::-1], polygon])
            touched[plane][tuple(np.rint(met[np.abs(met - np.rint(met)).max(axis=1) < _ON_IT]).astype(int).T)] = True
        labels[np.moveaxis(np.logical_xor.accumulate(flips, axis=1) | touched, 0, across)] = label
    if not labels.any():
        raise InputError("Its contours enclose no voxel's centre. Draw the whole region.")
    return Mask(labels, corner, image)


def _points(contour: Dataset) -> np.ndarray:
    """pydicom would make an object of each number, which takes longer than all the features."""
    stored = contour.get_item("ContourData").value
    return np.array(stored.rstrip(b"\0 ").split(b"\\") if isinstance(stored, bytes) else stored, float).reshape(-1, 3)


def _crossings(polygon: np.ndarray) -> np.ndarray:
    """The points at which it crosses a whole value of its second coordinate."""
    (x, y), (to_x, to_y) = polygon.T, np.roll(polygon, -1, axis=0).T
    first = np.ceil(np.minimum(y, to_y)).astype(int)
    lines = np.ceil(np.maximum(y, to_y)).astype(int) - first
    edge = np.repeat(np.arange(len(x)), lines)
    line = first[edge] + np.arange(len(edge)) - np.repeat(np.cumsum(lines) - lines, lines)
    return np.column_stack([x[edge] + (line - y[edge]) / (to_y - y)[edge] * (to_x - x)[edge], line])


def _segments(data: Dataset, numbers: list[int], image: Volume) -> Volume:
    """A SEG leaves out its empty frames, so the planes are laid out again from their positions."""
    is_map = data.SegmentationType == "LABELMAP"
    frames = {
        frame: 0 if is_map else int(frame_group(data, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)
        for frame in range(frame_count(data))
    }
    frames = {frame: number for frame, number in frames.items() if is_map or number in numbers}
    if not frames:
        raise InputError("That segment is empty. Draw the region, or choose another with --mask-name.")
    first, measures = min(frames), frame_group(data, min(frames), "PixelMeasuresSequence")
    directions = np.array(frame_group(data, first, "PlaneOrientationSequence").ImageOrientationPatient, float).reshape(
        2, 3
    )
    positions = np.array([frame_group(data, k, "PlanePositionSequence").ImagePositionPatient for k in frames], float)
    normal = np.cross(*directions)
    heights = positions @ normal - (positions @ normal).min()
    gaps = np.diff(np.unique(heights.round(2)))
    of_image = np.abs(normal @ (LPS_TO_RAS @ image.affine)[:3, :3]).max()
    steps = [measures.get("SpacingBetweenSlices"), of_image, *np.sort(gaps)[:1]]
    fitting = (abs(float(step)) for step in steps if step)
    step = next((s for s in fitting if np.abs(heights / s - np.rint(heights / s)).max() < _OFF_PLANE), None)
    if step is None:
        raise InputError("Its frames are unevenly spaced. Export it again on the image's grid.")
    places = dict(zip(frames, np.rint(heights / step).astype(int).tolist(), strict=True))
    last, low, high = max(places.values()), positions[heights.argmin()], positions[heights.argmax()]
    affine = np.eye(4)
    spacing = np.array(measures.PixelSpacing, float)[::-1, None]
    affine[:3] = np.column_stack([*directions * spacing, (high - low) / last if last else step * normal, low])

    def planes() -> Iterator[np.ndarray]:
        for k in range(last + 1):
            plane = np.zeros((data.Rows, data.Columns), np.uint8)
            for frame in (frame for frame, place in places.items() if place == k):
                pixels = _frame(data, frame)
                for label, number in enumerate(numbers, 1):
                    if is_map or frames[frame] == number:
                        plane[pixels == number if is_map else pixels >= data.get("MaximumFractionalValue", 1) / 2] = (
                            label
                        )
            yield plane.T

    return Volume((data.Columns, data.Rows, last + 1), LPS_TO_RAS @ affine, planes)


def _frame(data: Dataset, frame: int) -> np.ndarray:
    """Frames of single bits follow one another without padding, so one may start in the middle of a byte."""
    if data.BitsAllocated > 1 or data.file_meta.TransferSyntaxUID.is_encapsulated:
        return decode_pixels(data, frame)
    size = data.Rows * data.Columns
    start, skipped = divmod(frame * size, 8)
    packed = np.frombuffer(data.PixelData, np.uint8, -(-(skipped + size) // 8), start)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + size].reshape(data.Rows, data.Columns)
