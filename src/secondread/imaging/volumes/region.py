"""The part of a volume that a mask marks, turned to one orientation whatever the file's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Self

import numpy as np
from scipy import ndimage

from secondread.errors import InputError, counted
from secondread.imaging.volumes.mask import Mask
from secondread.imaging.volumes.volume import bounding_box

_SURROUNDINGS = 15.0  # millimetres kept around the mask, to draw it and to recognise copies
_SMALLEST_PIECE = 0.1  # of the largest; anything less is a stray island
_SMALLEST_SIDE = 0.02  # a wasted organ may be far smaller than its fellow
_MOST_PIECES = 8
_SHEARED = 0.005  # the cosine between two axes; less is the rounding of a header
_ORDERS = np.array(list(permutations(range(3))))


@dataclass(frozen=True)
class Region:
    """The three axes run to the patient's right, front and head, as nearly as the grid allows."""

    voxels: np.ndarray
    """[x, y, z, frame]"""
    labels: np.ndarray
    spacing: np.ndarray
    stated_axis: int = 2
    """The slice axis that the file states, else the axial one."""
    hounsfield: bool = False
    whole: tuple[int, ...] = ()
    """The shape of the image that it is cut from."""
    corner: tuple[int, ...] = (0, 0, 0)
    """Where it starts in that."""
    shear: np.ndarray | None = None
    """Of a grid whose axes are not at right angles, as under a tilted gantry: the matrix from indices times `spacing`
    to true millimetres. It changes no volume."""

    @property
    def slice_axis(self) -> int:
        """Across the plane of acquisition: the axis whose spacing stands out, else the thickest, else the stated."""
        for axis in (self.stated_axis, 2, 1, 0):
            first, second = np.delete(self.spacing, axis)
            if abs(first - second) < 0.01 * first:
                return axis
        return int(self.spacing.argmax())

    def only(self, labels: list[int] | None = None, tight: bool = True) -> Self:
        """With these labels alone, or with all; if `tight`, cut to their bounding box."""
        kept = self.labels if labels is None else np.where(np.isin(self.labels, labels), self.labels, 0)
        if not kept.any():
            raise InputError(
                f"The mask has no label {' or '.join(map(str, labels or []))}; it has "
                f"{', '.join(map(str, self.present()))}. Correct --mask-labels or the mask."
            )
        if not tight:
            return replace(self, labels=kept)
        box = bounding_box(kept != 0)
        corner = tuple(start + side.start for start, side in zip(self.corner, box, strict=True))
        return replace(self, voxels=self.voxels[box], labels=kept[box], corner=corner)

    def present(self) -> list[int]:
        if self.labels.dtype == np.uint8 and self.labels.max() == 1:
            return [1]
        return np.unique(self.labels[self.labels != 0]).tolist()

    def values(self) -> np.ndarray:
        """[voxel, frame], inside the mask."""
        values = self.voxels[self.labels != 0]
        if not np.isfinite(values).all():
            bad = counted(int((~np.isfinite(values)).any(axis=1).sum()), "voxel")
            raise InputError(f"NaN or infinity in {bad} inside the mask. Repair them, or take them out of the mask.")
        return values

    def pieces(self, smallest: float = _SMALLEST_PIECE) -> tuple[list[np.ndarray], bool]:
        """The connected pieces worth a shape, largest first, and whether stray islands were left out."""
        parts, count = ndimage.label(self.labels, np.ones((3, 3, 3)))
        sizes = np.bincount(parts.ravel())[1:]
        kept = [k for k in np.argsort(-sizes, kind="stable")[:_MOST_PIECES] if sizes[k] >= smallest * sizes.max()]
        return [parts == k + 1 for k in kept], len(kept) < count

    def on_the_left(self, remarks: list[str]) -> np.ndarray:
        """For each voxel inside the mask, whether it is of the patient's left side.

        The sides are the two labels, else the two largest pieces, else the halves about the centroid.
        """
        inside, labels = self.labels != 0, self.present()
        x = np.nonzero(inside)[0]
        sides = [self.labels == label for label in labels] if len(labels) == 2 else self.pieces(_SMALLEST_SIDE)[0][:2]
        if len(sides) < 2:
            remarks.append("The mask is one piece, so left and right FA and MD are of its two halves")
            return x < x.mean()
        left, right = sorted((side[inside] for side in sides), key=lambda side: x[side].mean())
        return left | (~right & (x < (x[left].mean() + x[right].mean()) / 2))


Reach = Callable[[np.ndarray], np.ndarray]
"""From the voxels' size, to how many of them are kept around a mask along each axis."""


def usual_reach(spacing: np.ndarray) -> np.ndarray:
    return np.minimum(np.ceil(_SURROUNDINGS / spacing - 1e-3), 32).astype(int)


def cut_region(mask: Mask, spacing: tuple[float, ...] | None, reach: Reach, as_stored: bool = False) -> Region:
    """`mask` lies on the image's grid. `spacing` stands in where the files give no voxel size."""
    image = mask.grid
    if not mask.labels.any():
        raise InputError("The mask falls between the image's voxels, and marks none. Draw it on this image.")
    axes = image.affine[:3, :3] if image.measured else np.diag(np.multiply(spacing or 1.0, [-1, -1, 1]))
    sizes = np.linalg.norm(axes, axis=0)
    margin = reach(sizes)
    marked = bounding_box(mask.labels != 0)
    start, stop = (mask.corner + [getattr(side, end) for side in marked] for end in ("start", "stop"))
    low, high = np.maximum(start - margin, 0), np.minimum(stop + margin, image.shape)
    voxels = image.crop(tuple(map(slice, low.tolist(), high.tolist())))
    labels = np.zeros(high - low, mask.labels.dtype, "F")
    labels[tuple(map(slice, start - low, stop - low))] = mask.labels[marked]

    order = _ORDERS[np.abs(axes / sizes)[np.arange(3), _ORDERS].sum(axis=1).argmax()]
    backwards = tuple(np.flatnonzero(axes[np.arange(3), order] < 0).tolist())
    stated = 2 if image.slice_axis is None else order.tolist().index(image.slice_axis)
    sizes, shear = sizes[order], None
    turned = axes[:, order] * np.where(axes[np.arange(3), order] < 0, -1, 1)
    if not as_stored and np.abs((turned / sizes).T @ (turned / sizes) - np.eye(3)).max() > _SHEARED:
        sizes, shear = _squared_up(turned, order.tolist().index(2 if image.slice_axis is None else image.slice_axis))
    # Formats store the spacing with different precision, and must give one result.
    rounded = np.array([float(f"{size:.5g}") for size in sizes])
    return Region(
        np.flip(voxels.transpose(*order, 3), backwards),
        np.flip(labels.transpose(order), backwards),
        rounded,
        stated,
        image.hounsfield,
        tuple(image.shape[axis] for axis in order),
        tuple(int(image.shape[a] - high[a] if k in backwards else low[a]) for k, a in enumerate(order)),
        shear,
    )


def _squared_up(axes: np.ndarray, across: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the spacing of a sheared grid, with that of the slices taken across their plane, and its shear."""
    order = [*(axis for axis in range(3) if axis != across), across]
    triangle = np.linalg.qr(axes[:, order], mode="r")
    triangle = (triangle * np.sign(np.diag(triangle))[:, None])[np.ix_(np.argsort(order), np.argsort(order))]
    return np.diag(triangle), triangle / np.diag(triangle)
