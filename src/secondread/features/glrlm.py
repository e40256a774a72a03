"""The 16 run-length markers of a region, averaged over 13 directions."""

import numpy as np

from secondread.features.cooccurrence import flattened
from secondread.features.levels import DIRECTIONS
from secondread.kernel import kernel


def run_lengths(levels: np.ndarray, count: int) -> np.ndarray:
    """[direction, level - 1, length - 1]. A run ends at the edge of the region."""
    flat, _, shifts = flattened(levels, DIRECTIONS.tolist())
    inside = np.flatnonzero(flat).astype(np.uint32)
    matrices = np.zeros((len(shifts), count + 1, max(levels.shape) + 1), np.int32)
    so_far = np.zeros(len(flat), np.uint32)
    for shift, matrix in zip(shifts, matrices, strict=True):
        _count_runs(flat, inside, shift, so_far, matrix)
    # A run of length n passed through every shorter length, so it was counted at each.
    reached = matrices[:, 1:, 1 : np.flatnonzero(matrices.any(axis=(0, 1)))[-1] + 1]
    return -np.diff(reached, append=0)


@kernel
def _count_runs(flat: np.ndarray, inside: np.ndarray, shift: int, so_far: np.ndarray, matrix: np.ndarray) -> None:
    for at in inside:
        before = np.uint64(at - shift)
        length = np.uint32(so_far[before] * (flat[before] == flat[at]) + 1)
        so_far[at] = length
        matrix[flat[at], length] += 1


def glrlm_markers(levels: np.ndarray, totals: np.ndarray) -> dict[str, float]:
    matrices = run_lengths(levels, len(totals))
    runs = matrices.sum(axis=(1, 2))
    p = matrices / runs[:, None, None]
    i, j = np.arange(1.0, p.shape[1] + 1), np.arange(1.0, p.shape[2] + 1)
    by_level, by_length = p.sum(axis=2), p.sum(axis=1)
    each = {
        "sre": by_length @ j**-2,
        "lre": by_length @ j**2,
        "gln": runs * (by_level**2).sum(axis=1),
        "glnn": (by_level**2).sum(axis=1),
        "rln": runs * (by_length**2).sum(axis=1),
        "rlnn": (by_length**2).sum(axis=1),
        "rp": runs / totals.sum(),
        "re": -(p * np.log2(np.maximum(p, 1e-300))).sum(axis=(1, 2)),
        "glv": np.vecdot(by_level, (i - (by_level @ i)[:, None]) ** 2),
        "rv": np.vecdot(by_length, (j - (by_length @ j)[:, None]) ** 2),
        "lglre": by_level @ i**-2,
        "hglre": by_level @ i**2,
        "srlgle": i**-2 @ p @ j**-2,
        "srhgle": i**2 @ p @ j**-2,
        "lrlgle": i**-2 @ p @ j**2,
        "lrhgle": i**2 @ p @ j**2,
    }
    return {name: values.mean() for name, values in each.items()}
