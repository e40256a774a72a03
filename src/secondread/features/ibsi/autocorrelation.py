"""Moran's I and Geary's C. They sum over all pairs of voxels, which a Fourier transform does in near linear time."""

import math

import numpy as np
from scipy import fft

MOST_EXACT_VOXELS = 2**23  # of the bounding box; a larger one is thinned out for the autocorrelation


def autocorrelation(voxels: np.ndarray, inside: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    """The weights are one over the distance. A uniform region has 0 and 1."""
    every = math.ceil((inside.size / MOST_EXACT_VOXELS) ** (1 / max(1, sum(size > 1 for size in inside.shape))))
    thinned = (slice(None, None, every),) * 3
    voxels, inside = voxels[thinned], inside[thinned]
    values = voxels[inside]
    if len(values) < 2 or not np.ptp(values):
        return {"morph_moran_i": 0.0, "morph_geary_c": 1.0}
    scores = np.zeros(inside.shape, np.float32)
    scores[inside] = (values - values.mean()) / values.std()
    shape = [2 * fft.next_fast_len(size, True) if size > 1 else 1 for size in inside.shape]
    x, y, z = np.ix_(
        *(np.arange(n // 2 + 1, dtype=np.float32) * float(step * every) for n, step in zip(shape, spacing, strict=True))
    )
    squares = x * x + y * y + z * z
    squares[0, 0, 0] = np.inf
    # The weights are mirrored in each axis, so their transform is a cosine transform of an eighth of them.
    spectrum = fft.dctn(1 / np.sqrt(squares), 1, axes=[axis for axis in range(3) if shape[axis] > 1])
    down, across = (np.minimum(np.arange(size), size - np.arange(size)) for size in shape[:2])
    halves = fft.rfft(np.stack([inside, scores], dtype=np.float32), shape[2])
    halves = fft.fft(halves, shape[0], 1)
    twice = np.where(np.arange(halves.shape[3]) * 2 % shape[2], 2, 1).astype(np.float32)  # the other half's share
    product = 0.0
    for k, planes in enumerate(halves.swapaxes(0, 1)):  # a plane at a time stays in the cache
        (ones, waves), weights = fft.fft(planes, shape[1], 1), spectrum[down[k]].take(across, 0)
        product += float(np.vdot(waves, waves * (weights * twice)).real)  # by Parseval's theorem
        planes[0] = fft.ifft(ones * weights, axis=0, overwrite_x=True)[: inside.shape[1]]
    near = fft.irfft(fft.ifft(halves[0], axis=0)[: len(inside)], shape[2])[..., : inside.shape[2]][inside].astype(float)
    moran, own = product / math.prod(shape) / near.sum(), scores[inside].astype(float)
    return {"morph_moran_i": moran, "morph_geary_c": (1 - 1 / len(own)) * (near @ own**2 / near.sum() - moran)}
