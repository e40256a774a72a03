"""The 56 co-occurrence markers of a region: seven properties, in 2D and 3D, at four distances."""

import numpy as np

from secondread.features.cooccurrence import cooccurrence
from secondread.features.lattice import STEPS

DISTANCES = (1, 3, 5, 7)
PROPERTIES = ("contrast", "dissimilarity", "homogeneity", "asm", "energy", "correlation", "maximum_probability")


def glcm_markers(levels: np.ndarray, totals: np.ndarray, slice_axis: int) -> dict[str, float]:
    markers: dict[str, float] = {}
    for distance in DISTANCES:
        matrices = cooccurrence(levels, totals, (distance * STEPS).tolist())
        for name, pooled in (("2d", matrices[STEPS[:, slice_axis] == 0]), ("3d", matrices)):
            values = _properties(pooled.sum(axis=0))
            markers |= {f"{name}_d{distance}_{key}": value for key, value in zip(PROPERTIES, values, strict=True)}
    return markers


def _properties(counts: np.ndarray) -> list[float]:
    """All 0 where the region is too thin to hold a pair."""
    if not counts.any():
        return [0.0] * len(PROPERTIES)
    p, level = (counts + counts.T) / (2 * counts.sum()), np.arange(len(counts))
    gap, shares = np.abs(level[:, None] - level), p.sum(axis=0)
    centred = level - shares @ level
    variance, asm = shares @ centred**2, np.vdot(p, p)
    correlation = centred @ p @ centred / variance if variance > 1e-12 else 1.0
    return [np.vdot(p, gap**2), np.vdot(p, gap), np.vdot(p, 1 / (1 + gap**2)), asm, asm**0.5, correlation, p.max()]
