"""A region as pictures for a network."""

import numpy as np

from secondread.imaging.preparation import resize
from secondread.imaging.volumes.region import Region


def masked_slices(
    region: Region, values: np.ndarray, window: tuple[float, float] | None, most: int, size: int, side: int
) -> np.ndarray:
    """Up to `most` evenly spread slices through the mask, in the plane of acquisition and black outside it.

    `values` are those inside the mask; the `window` (a centre and a width), or else their 0.5th to 99.5th
    percentile, becomes 1 to 255. The region keeps its proportions,
    and spans `size` pixels in the middle of a square of `side`.
    """
    low, high = window[0] + window[1] * np.array([-0.5, 0.5]) if window else np.percentile(values, [0.5, 99.5])
    grey, axis = np.zeros(region.labels.shape, np.uint8), region.slice_axis
    grey[region.labels != 0] = np.rint(1 + 254 * np.clip((values - low) / (high - low), 0, 1)) if high > low else 128
    slices = [one.T[::-1, ::-1] for one in np.moveaxis(grey, axis, 0) if one.any()]  # as a radiologist views them
    extent = np.delete(region.spacing * grey.shape, axis)[::-1]
    shape = np.maximum(np.rint(size * extent / extent.max()), 1).astype(int)
    padding = np.column_stack([(side - shape) // 2, side - shape - (side - shape) // 2])
    chosen = np.linspace(0, len(slices), min(most, len(slices)), endpoint=False) + max(1, len(slices) / most) / 2
    return np.stack([np.pad(resize(slices[int(place)], *shape.tolist()), padding) for place in chosen])
