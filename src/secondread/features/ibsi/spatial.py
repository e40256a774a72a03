"""Intensity peaks and spatial autocorrelation. Both sum over all pairs of voxels, which a Fourier transform does."""

import math

import numpy as np
from scipy import fft

from secondread.features.ibsi.processing import PEAK_RADIUS, Grid
from secondread.imaging.volumes.region import bounding_box

MOST_EXACT_VOXELS = 2**23  # of the bounding box; a larger one is thinned out for the autocorrelation


def peaks(grid: Grid) -> dict[str, float]:
    """Means over a cubic centimetre, which may reach beyond the mask but not beyond the image."""
    radii = np.minimum(PEAK_RADIUS // grid.spacing, np.subtract(grid.voxels.shape, 1)).astype(int)
    tight = bounding_box(grid.intensity_mask)
    box = tuple(slice(max(side.start - r, 0), side.stop + r) for side, r in zip(tight, radii, strict=True))
    voxels, inside = grid.voxels[box], grid.intensity_mask[box]
    # Where the whole sphere fits around every voxel of the mask, nothing can wrap round into it.
    cut = [size < side.stop - side.start + 2 * r for size, side, r in zip(voxels.shape, tight, radii, strict=True)]
    shape = [2 * fft.next_fast_len(int(size + 1) // 2, True) for size in voxels.shape + radii * cut]
    sphere = _distances(shape, grid.spacing) <= PEAK_RADIUS
    sphere &= _distances(shape, 1 / (radii + 0.5), np.maximum) < 1
    spectrum, part = _even_spectrum(sphere.astype(float), shape), tuple(map(slice, voxels.shape))

    def summed(values: np.ndarray) -> np.ndarray:
        return fft.irfftn(fft.rfftn(values, shape) * spectrum, shape)[part][inside]

    means, values = summed(voxels) / (summed(np.ones(voxels.shape)) if any(cut) else spectrum.flat[0]), voxels[inside]
    return {"loc_peak_loc": means[values == values.max()].max(), "loc_peak_glob": means.max()}


def autocorrelation(voxels: np.ndarray, inside: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    """Moran's I and Geary's C, with weights of one over the distance. A uniform region has 0 and 1."""
    every = math.ceil((inside.size / MOST_EXACT_VOXELS) ** (1 / max(1, sum(size > 1 for size in inside.shape))))
    thinned = (slice(None, None, every),) * 3
    voxels, inside = voxels[thinned], inside[thinned]
    values = voxels[inside]
    if len(values) < 2 or not np.ptp(values):
        return {"morph_moran_i": 0.0, "morph_geary_c": 1.0}
    scores = np.zeros(inside.shape, np.float32)
    scores[inside] = (values - values.mean()) / values.std()
    shape = [2 * fft.next_fast_len(size, True) if size > 1 else 1 for size in inside.shape]
    distances = _distances(shape, spacing * every).astype(np.float32)
    distances[0, 0, 0] = np.inf
    spectrum = _even_spectrum(1 / distances, shape)

    def weighted(field: np.ndarray) -> np.ndarray:
        """For each voxel, the weighted sum over the others. Axis by axis, so that rows of zeros are spared."""
        field = fft.fft(fft.fft(fft.rfft(field, shape[2], 2), shape[1], 1), shape[0], 0, overwrite_x=True)
        field *= spectrum
        field = fft.ifft(fft.ifft(field, axis=0, overwrite_x=True)[: inside.shape[0]], axis=1)[:, : inside.shape[1]]
        return fft.irfft(field, shape[2], 2)[..., : inside.shape[2]][inside].astype(np.float64)

    weights, own = weighted(inside.astype(np.float32)), scores[inside].astype(np.float64)
    moran = own @ weighted(scores) / weights.sum()
    return {"morph_moran_i": moran, "morph_geary_c": (1 - 1 / len(own)) * (weights @ own**2 / weights.sum() - moran)}


def _distances(shape: list[int], spacing: np.ndarray, join: np.ufunc = np.hypot) -> np.ndarray:
    """From the origin, over the first eighth of a periodic grid."""
    x, y, z = np.ix_(*(np.arange(size // 2 + 1) * step for size, step in zip(shape, spacing, strict=True)))
    return join(join(x, y), z)


def _even_spectrum(eighth: np.ndarray, shape: list[int]) -> np.ndarray:
    """The real transform of a kernel that is mirrored in each axis: a cosine transform of an eighth of it."""
    spectrum = fft.dctn(eighth, 1, axes=[axis for axis in range(3) if shape[axis] > 1])
    for axis in (0, 1):
        spectrum = spectrum.take(np.minimum(np.arange(shape[axis]), shape[axis] - np.arange(shape[axis])), axis)
    return spectrum
