"""The contours of an RT Structure Set, as a mask."""

import numpy as np
from pydicom.dataset import Dataset

from secondread.errors import InputError
from secondread.imaging.volumes.mask import Mask
from secondread.imaging.volumes.stacking import drawn_spacing
from secondread.imaging.volumes.volume import LPS_TO_RAS, Volume, require_region_size

_OFF_PLANE = 0.25  # of a slice's thickness
_THICK = 5.5  # millimetres
_OFF_THE_SLICES = "Its contours do not lie on the image's slices. Give the series that they were drawn on."
_ON_IT = 1e-5  # voxels: the precision of coordinates that were kept as 32-bit numbers


def closed_contours(region: Dataset) -> list[Dataset]:
    return [one for one in region.get("ContourSequence", []) if one.ContourGeometricType.startswith("CLOSED")]


def filled(header: Dataset, numbers: list[int], image: Volume, remarks: list[str]) -> Mask:
    """A voxel is inside if its centre is on one of its slice's contours, or within an odd number of them."""
    to_index = np.linalg.inv(image.affine) @ LPS_TO_RAS

    def contours_of(region: Dataset) -> list[np.ndarray]:
        return [_points(one) @ to_index[:3, :3].T + to_index[:3, 3] for one in closed_contours(region)]

    regions = {int(one.ReferencedROINumber): one for one in header.ROIContourSequence}
    drawn = [contours_of(regions[number]) for number in numbers]
    extents = np.max([np.ptp(points, axis=0) for contours in drawn for points in contours], axis=0)
    across = int(extents.argmin())
    size = 1 / np.linalg.norm(to_index[across, :3])  # of a slice, in millimetres
    if extents[across] > 2 * _OFF_PLANE:
        raise InputError(_OFF_THE_SLICES)

    def heights_of(contours: list[np.ndarray]) -> np.ndarray:
        return np.array([points[:, across].mean() * size for points in contours])

    laid = []
    for label, contours in enumerate(drawn, 1):
        heights = heights_of(contours)
        others = (drawn_spacing(heights_of(contours_of(one))) for one in regions.values() if closed_contours(one))
        thickness = drawn_spacing(heights) or next(filter(None, others), None)
        if not thickness and image.series not in referenced_series(header) and size < np.ptp(heights) <= _THICK:
            thickness = float(np.ptp(heights))  # only two planes, which are neighbours on thicker slices
        if thickness and abs(thickness / size - 1) > 0.1 and not image.runs:
            remarks.append("The contours were drawn on other slices than the image's, and each slice takes the nearest")
        slices = _slices_of(heights / size, thickness and thickness / size, image, across)
        laid += [
            (label, k, np.delete(points, across, axis=1))
            for points, own in zip(contours, slices, strict=True)
            for k in own
        ]
    if not laid:
        raise InputError("Its contours lie between two slices. Give the series that they were drawn on.")
    return _rasterised(laid, across, image)


def _slices_of(heights: np.ndarray, thickness: float | None, image: Volume, across: int) -> list[range]:
    """Returns the image's slices that each contour stands for. Heights and thickness are in slices.

    A contour reaches halfway to the next, unless that lies so far that the region has a gap there.
    """
    if not thickness:
        if np.abs(heights - np.rint(heights)).max() > _OFF_PLANE:
            raise InputError(_OFF_THE_SLICES)
        heights, thickness = np.rint(heights), 1
    planes = np.sort(heights)
    planes = planes[np.diff(planes, prepend=-np.inf) > thickness / 4]
    slice_sizes = [np.linalg.norm(one.affine[:3, 2]) for one in (image, *image.runs)]
    gaps = np.diff(planes)
    halves = np.where(gaps < max(1.5 * thickness, 1.1 * max(slice_sizes) / slice_sizes[0]), gaps, thickness) / 2
    below, above = planes - np.append(thickness / 2, halves), planes + np.append(halves, thickness / 2)
    starts, stops = (np.ceil(edge - 1e-3).astype(int) for edge in (below, above))
    within = (planes > -0.5) & (planes < image.shape[across] - 0.5)  # a thick end slice may reach past the image
    starts, stops = (
        np.where(within, starts.clip(min=0), starts),
        np.where(within, stops.clip(max=image.shape[across]), stops),
    )
    return [range(starts[plane], stops[plane]) for plane in np.searchsorted(planes, heights, "right") - 1]


def _rasterised(polygons: list[tuple[int, int, np.ndarray]], across: int, image: Volume) -> Mask:
    """Each polygon comes with its label and its slice."""
    every = np.vstack([np.insert(polygon, across, k, axis=1) for _, k, polygon in polygons])
    corner = np.floor(every.min(axis=0)).astype(int)
    size = np.ceil(every.max(axis=0)).astype(int) - corner + 1
    require_region_size(size.prod())
    labels = np.zeros(size, np.uint8)
    for label in sorted({label for label, _, _ in polygons}):
        flips, touched = np.zeros((2, size[across], *np.delete(size, across)), bool)
        for k, points in ((k, points) for own, k, points in polygons if own == label):
            plane, polygon = k - corner[across], points - np.delete(corner, across)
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


def referenced_series(header: Dataset) -> list[str]:
    """Returns the UIDs of the series that a structure set or a SEG says it was drawn on."""
    frames = header.get("ReferencedFrameOfReferenceSequence", [])
    studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence", [])]
    items = [one for study in studies for one in study.get("RTReferencedSeriesSequence", [])]
    return [str(one.get("SeriesInstanceUID", "")) for one in (*items, *header.get("ReferencedSeriesSequence", []))]
