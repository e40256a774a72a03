"""The 22 co-occurrence statistics of ACoS, in four directions. docs/acos.md has the formulas."""

import numpy as np

from secondread.features.cooccurrence import cooccurrence

LEVELS = 8
OFFSETS = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}

_LEVEL = np.arange(1.0, LEVELS + 1)
_I, _J = np.repeat(_LEVEL, LEVELS), np.tile(_LEVEL, LEVELS)
_SUM, _GAP = _I + _J, np.abs(_I - _J)
_BY_SUM, _BY_GAP = (1.0 * (values[:, None] == np.unique(values)) for values in (_SUM, _GAP))


def statistics(matrices: np.ndarray) -> dict[str, np.ndarray]:
    """Each statistic for each of a stack of count matrices."""
    joint = matrices / matrices.sum(axis=(1, 2), keepdims=True)
    p = joint.reshape(len(joint), -1)
    from_x, from_y = _I - (p @ _I)[:, None], _J - (p @ _J)[:, None]
    from_sum = from_x + from_y
    sum_squares = from_sum * from_sum

    def mean(values: np.ndarray) -> np.ndarray:
        return np.vecdot(p, values)

    hx, hy, hxy = _entropy(joint.sum(axis=2)), _entropy(joint.sum(axis=1)), _entropy(p)
    information = np.maximum(hx + hy - hxy, 0)  # HXY1 and HXY2 both equal HX + HY
    spread = np.sqrt(mean(from_x**2) * mean(from_y**2))
    correlation = np.divide(mean(from_x * from_y), spread, out=np.ones(len(p)), where=spread > 1e-12)
    return {
        "sum_average": mean(_SUM),
        "sum_variance": mean(sum_squares),
        "difference_variance": mean((_GAP - mean(_GAP)[:, None]) ** 2),
        "energy": mean(p),
        "autocorrelation": mean(_I * _J),
        "entropy": hxy,
        "sum_entropy": _entropy(p @ _BY_SUM),
        "difference_entropy": _entropy(p @ _BY_GAP),
        "contrast": mean(_GAP**2),
        "homogeneity_1": mean(1 / (1 + _GAP)),
        "homogeneity_2": mean(1 / (1 + _GAP**2)),
        "correlation_1": correlation,
        "correlation_2": correlation,  # the paper's two formulas are algebraically equal
        "cluster_prominence": mean(sum_squares * sum_squares),
        "cluster_shade": mean(sum_squares * from_sum),
        "sum_of_squares": mean(from_x**2),
        "maximum_probability": p.max(axis=1),
        "dissimilarity": mean(_GAP),
        "information_measure_1": -information / np.maximum(np.maximum(hx, hy), 1e-12),
        "information_measure_2": np.sqrt(1 - np.exp(-2 * information)),
        "inverse_difference_normalised": mean(1 / (1 + _GAP / LEVELS)),
        "inverse_difference_moment_normalised": mean(1 / (1 + (_GAP / LEVELS) ** 2)),
    }


def _entropy(p: np.ndarray) -> np.ndarray:
    return -np.vecdot(p, np.log(np.maximum(p, 1e-300)))


NAMES = [f"{name}_{angle}" for name in statistics(np.ones((1, LEVELS, LEVELS))) for angle in OFFSETS]


def glcm(grey: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`counts` is the image's histogram."""
    levels = grey // (256 // LEVELS)  # equals min(7, floor(8 I / 255)) for every 8-bit I
    levels += 1
    matrices = cooccurrence(levels, counts.reshape(LEVELS, -1).sum(axis=1), list(OFFSETS.values()))
    return np.concatenate(list(statistics(matrices).values()))
