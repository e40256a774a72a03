"""A mask, cut to its bounding box, and laid on an image's grid."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from secondread.errors import InputError
from secondread.imaging.volumes.volume import Volume, bounding_box, require_region_size

MAX_LABELS = 255
_MOST_OUTSIDE = 0.05  # of a mask's voxels may lie beyond the image
_FEW_LABELS = 8


@dataclass(frozen=True)
class Mask:
    labels: np.ndarray
    """Whole numbers, with 0 outside."""
    corner: np.ndarray
    """Where labels[0, 0, 0] lies in `grid`."""
    grid: Volume


def read_mask(volume: Volume, remarks: list[str]) -> Mask:
    if volume.frames > 1:
        raise InputError(f"It has {volume.frames} layers, not one. Save it as a single label map.")
    patches = []
    for _, first, slab in volume.slabs():
        marked = (slab != 0) & ~np.isnan(slab) if slab.dtype.kind == "f" else slab != 0
        if marked.any():
            i, j, k = box = bounding_box(marked)
            patches.append(((i.start, j.start, first + k.start), np.nan_to_num(slab[box].copy("F"), copy=False)))
    if not patches:
        raise InputError("It is empty: no voxel is marked. Draw the region, or give the right file.")
    corner = np.min([start for start, _ in patches], axis=0)
    size = np.max([np.add(start, patch.shape) for start, patch in patches], axis=0) - corner
    require_region_size(size.prod())
    values = np.zeros(size, np.result_type(*{patch.dtype for _, patch in patches}), "F")
    for start, patch in patches:
        values[tuple(map(slice, start - corner, start - corner + patch.shape))] = patch
    labels = _as_labels(values, volume.lossy, remarks)
    if labels.shape == volume.shape and labels.all() and np.ptp(labels):
        raise InputError("It has no background of 0. Set what is outside to 0, or check that it is not the image.")
    return Mask(labels, corner, volume)


def _as_labels(values: np.ndarray, lossy: bool, remarks: list[str]) -> np.ndarray:
    top = float(values.max())
    if top == 1 and values.dtype.kind != "f" and values.min() >= 0 and not lossy:
        return values.astype(np.uint8, copy=False)
    whole = values.dtype.kind != "f" or np.abs(values - np.rint(values)).max() < 1e-2
    shades, counts = np.unique(values[values != 0], return_counts=True)
    blurred = (
        200 < top < 255.5
        and len(shades) > 2
        and (_is_speckled(values) or (len(shades) > 6 and shades[counts.argmax()] > 254))
    )
    if lossy or blurred or (not whole and top < 1.01):
        remarks.append("The mask has shades between inside and outside, and is cut halfway")
        labels = values >= (top if lossy or blurred else 1) / 2
    else:
        labels = np.rint(values) if values.dtype.kind == "f" else values
        if not whole or len(np.unique(labels[labels != 0])) > MAX_LABELS:
            raise InputError("It has too many values for a mask, and looks like an image. Are the two exchanged?")
    return labels.astype(np.uint8 if labels.min() >= 0 and top < 256 else np.int64)


def is_label_map(slabs: Iterable[np.ndarray]) -> bool:
    """Whether a volume holds only 0 and a few other whole numbers, which no scan does."""
    values: set[float] = set()
    for slab in slabs:
        values.update(np.unique(slab.ravel("K")[:: slab.size // 100_000 | 1])[: _FEW_LABELS + 1].tolist())
        if len(values) > _FEW_LABELS:
            return False
    return min(values) == 0 and all(value % 1 == 0 for value in values)


def _is_speckled(values: np.ndarray) -> bool:
    """Whether the shades below the highest are scattered, as compression and resizing leave them. Labels are solid."""
    corner = values[:-1, :-1]
    shaded = (corner != 0) & (corner != values.max())
    solid = (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    return bool(shaded.any() and solid[shaded].mean() < 0.25)


def _to_image(mask: Volume, image: Volume, remarks: list[str]) -> np.ndarray:
    """Returns the matrix from the mask's indices to the image's.

    Programs differ on which of a NIfTI's two affines they follow, and write their mask with that one alone. So the
    pair under which the two grids coincide is taken, if there is one.
    """
    ours, theirs = ([one for one in (each.affine, each.other_affine) if one is not None] for each in (mask, image))
    matrices = [np.linalg.solve(to, of) for of in ours for to in theirs]
    same = [mask.shape == image.shape and np.allclose(one, np.eye(4), atol=0.01) for one in matrices]
    aligned = [np.allclose(one, np.rint(one), atol=0.01) for one in matrices]
    chosen = same.index(True) if any(same) else aligned.index(True) if any(aligned) else 0
    if chosen:
        remarks.append("A file's sform and qform differ, and the mask is laid by the one that it was drawn with")
    return matrices[chosen]


def on_grid(mask: Mask, image: Volume, remarks: list[str]) -> Mask:
    """Each of the image's voxels takes the label at its centre."""
    if not (image.placed and mask.grid.placed):
        return _voxel_for_voxel(mask, image, remarks)
    to_image = _to_image(mask.grid, image, remarks)
    if (
        mask.grid.shape == image.shape
        and np.array_equal(np.abs(mask.grid.affine), np.eye(4))
        and not np.allclose(to_image, np.eye(4), atol=1e-3)
    ):
        raise InputError("It was saved without the image's geometry. Save it again with the image's affine.")
    turn, shift = to_image[:3, :3], to_image[:3, :3] @ mask.corner + to_image[:3, 3]
    ends = np.array(list(product(*[(-0.5, side - 0.5) for side in mask.labels.shape]))) @ turn.T + shift
    low, high = np.ceil(ends.min(axis=0)).astype(int), np.floor(ends.max(axis=0)).astype(int) + 1
    if (low < 0).any() or (high > image.shape).any():
        centres = np.argwhere(mask.labels) @ turn.T + shift
        outside = ((centres < -0.5) | (centres > np.subtract(image.shape, 0.5))).any(axis=1).mean()
        if outside > _MOST_OUTSIDE:
            where = "does not overlap the image" if outside == 1 else f"lies {outside:.0%} outside the image"
            raise InputError(f"By their coordinates, it {where}. Check that they belong together, and their origins.")
        remarks += ["The edge of the mask lies outside the image, and is left out"] * bool(outside)
        low, high = np.maximum(low, 0), np.minimum(high, image.shape)
    if np.allclose(turn, np.eye(3), rtol=0, atol=1e-6) and np.allclose(shift, np.rint(shift), rtol=0, atol=0.01):
        start = np.rint(shift).astype(int)
        return Mask(mask.labels[tuple(map(slice, low - start, high - start))], low, image)
    size, back = np.maximum(high - low, 1), np.linalg.inv(turn)
    require_region_size(size.prod())
    if np.abs(turn - np.rint(turn)).max() > 1e-3 or abs(abs(np.linalg.det(turn)) - 1) > 1e-3:
        remarks.append("The mask has another grid than the image, and is resampled by nearest neighbour")
    labels = ndimage.affine_transform(
        mask.labels, back, back @ (low - shift) + 1e-4, tuple(size), order=0, mode="grid-constant"
    )
    return Mask(labels, low, image)


def _voxel_for_voxel(mask: Mask, image: Volume, remarks: list[str]) -> Mask:
    """Picture n lies on DICOM instance n, and otherwise the planes are taken in their order."""
    ours, theirs = mask.grid, image
    alike, planes = ours.shape == theirs.shape, np.arange(theirs.shape[2])
    if (
        ours.shape[:2] == theirs.shape[:2]
        and ours.numbers
        and theirs.numbers
        and set(ours.numbers) <= set(theirs.numbers)
    ):
        planes = np.array([theirs.numbers.index(number) for number in ours.numbers])
        if not alike and np.ptp(planes) >= len(planes):
            raise InputError("A picture is missing between the others. Export every slice, marked or not.")
        remarks += ["The mask has only some slices; picture n is laid on the image's slice numbered n"] * (not alike)
    elif not alike:
        sizes = (" x ".join(map(str, volume.shape)) for volume in (ours, theirs))
        raise InputError(
            "It has {} voxels and the image {}, with no coordinates to align them by. Export them alike.".format(*sizes)
        )
    elif ours.numbers and theirs.numbers:
        planes = np.argsort(theirs.numbers)[np.argsort(np.argsort(ours.numbers))]
    if not (ours.numbers and theirs.numbers):
        remarks.append("The mask or the image has no position, so they are overlaid voxel for voxel (see `check`)")
    planes = planes[mask.corner[2] : mask.corner[2] + mask.labels.shape[2]]
    labels = np.zeros((*mask.labels.shape[:2], np.ptp(planes) + 1), mask.labels.dtype)
    labels[:, :, planes - planes.min()] = mask.labels
    grid = (
        replace(image, affine=ours.affine, measured=True)
        if ours.measured and not (image.placed or image.measured)
        else image
    )
    return Mask(labels, np.array([*mask.corner[:2], planes.min()]), grid)
