"""Eight statistics of the grey-level histogram."""

import numpy as np

from secondread.features.moments import entropy, moments
from secondread.kernel import kernel

NAMES = ["mean", "variance", "std", "skewness", "kurtosis", "smoothness", "uniformity", "entropy"]


def histogram(grey: np.ndarray) -> np.ndarray:
    """How many pixels have each of the 256 levels."""
    counts = np.zeros((4, 256), np.int32)
    _count(grey.ravel(), counts)
    return counts.sum(axis=0)


@kernel
def _count(pixels: np.ndarray, counts: np.ndarray) -> None:
    # Neighbours often share a level; four tables keep one increment from waiting on the last.
    for start in range(len(pixels) // 4):
        for lane in range(4):
            counts[lane, pixels[4 * start + lane]] += 1
    for level in pixels[len(pixels) // 4 * 4 :]:
        counts[0, level] += 1


def first_order(counts: np.ndarray) -> np.ndarray:
    levels = np.flatnonzero(counts)
    p = counts[levels] / counts.sum()
    mean, variance, skewness, kurtosis = moments(levels, p)
    smoothness = 1 - 1 / (1 + variance / 255**2)
    return np.array([mean, variance, variance**0.5, skewness, kurtosis, smoothness, p @ p, entropy(counts)])
