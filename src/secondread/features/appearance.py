"""A case apart from its features: its look as a whole, and what the audit's control models are given."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from secondread.imaging.volumes.region import Region

Clues = dict[str, np.ndarray]
"""`look` tells a case that is unlike the training cases. `border`, `size` and `mask_volume` ought to tell nothing."""

_GRID, _CELL = 30, 8
_INWARD = np.minimum(np.arange(_GRID), np.arange(_GRID)[::-1])
# A tenth of each side, and a sixth in the corners, where letters and markers lie.
_BORDER = (np.minimum.outer(_INWARD, _INWARD) < 3) | (np.maximum.outer(_INWARD, _INWARD) < 5)
_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
_MOST_VOXELS = 100_000


def look_of(grey: np.ndarray) -> np.ndarray:
    """Brightness on a 12 x 12 grid and four directions of edge on a 6 x 6 one, whatever the exposure."""
    small = _shrunk(grey, 128).astype(np.float32)
    small = (small - small.mean()) / (small.std() + 1)
    strength, angle = cv2.cartToPolar(cv2.Sobel(small, cv2.CV_32F, 1, 0), cv2.Sobel(small, cv2.CV_32F, 0, 1))
    along, across = strength * np.cos(2 * angle), strength * np.sin(2 * angle)
    edges = np.ravel([_shrunk(np.maximum(part, 0), 6) for part in (along, across, -along, -across)])
    return np.concatenate([_shrunk(small, 12).ravel(), np.sqrt(edges / (edges.mean() + 1e-6))], dtype=np.float32)


def border_of(grey: np.ndarray) -> np.ndarray:
    """The brightness and the contrast within each cell of the border."""
    small = _shrunk(grey, _GRID * _CELL).astype(np.float32)
    mean, square = _shrunk(small, _GRID)[_BORDER], _shrunk(small * small, _GRID)[_BORDER]
    return np.concatenate([mean, np.sqrt(np.maximum(square - mean**2, 0))])


def clues_of_region(region: "Region") -> Clues:
    """Its border is what surrounds the mask, two voxels clear of it."""
    from scipy.ndimage import maximum_filter

    voxels, inside = region.voxels[..., 0], region.labels != 0
    volume = np.log([np.count_nonzero(inside) * region.spacing.prod()])
    return {
        "look": np.concatenate([volume, np.log(region.spacing), _spread(voxels[inside])]),
        "border": _spread(voxels[~maximum_filter(inside, 5)]),
        "size": region.spacing,
        "mask_volume": volume,
    }


def _spread(values: np.ndarray) -> np.ndarray:
    values = values[:: 1 + len(values) // _MOST_VOXELS]
    values = values[np.isfinite(values)]
    return np.append(np.quantile(values, _QUANTILES), values.std()) if len(values) else np.zeros(len(_QUANTILES) + 1)


def _shrunk(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
