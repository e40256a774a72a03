"""Several methods over several blocks: Friedman's test, and which pairs differ."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats
from statsmodels.stats.multitest import multipletests


class Friedman(NamedTuple):
    ranks: np.ndarray
    """Each method's mean; 1 is best, and ties share."""
    chi2: float
    p: float


class Contrast(NamedTuple):
    a: int
    b: int
    z: float
    p: float
    p_holm: float
    p_shaffer: float


def friedman(scores: np.ndarray, correct_ties: bool = True) -> Friedman:
    """`scores` is blocks by methods, and higher is better. SciPy's own test needs three methods, and always
    corrects for ties, which the ACoS paper does not."""
    ranks, (N, k) = stats.rankdata(-np.round(scores, 12), axis=1), scores.shape
    chi2 = 12 * N / (k * (k + 1)) * np.sum((ranks.mean(axis=0) - (k + 1) / 2) ** 2)
    if correct_ties and chi2:
        chi2 /= np.mean([stats.tiecorrect(block) for block in ranks])
    return Friedman(ranks.mean(axis=0), float(chi2), float(stats.chi2.sf(chi2, k - 1)))


def contrasts(ranks: np.ndarray, blocks: int) -> list[Contrast]:
    """Every pair of methods, from the smallest p-value up."""
    pairs = sorted(combinations(range(len(ranks)), 2), key=lambda pair: -abs(ranks[pair[0]] - ranks[pair[1]]))
    z = np.array([abs(ranks[a] - ranks[b]) for a, b in pairs]) / _standard_error(len(ranks), blocks)
    p = 2 * stats.norm.sf(z)
    shaffer = np.maximum.accumulate(p * shaffer_counts(len(ranks))).clip(max=1)
    return [Contrast(*pair, *row) for pair, row in zip(pairs, np.c_[z, p, holm(p), shaffer].tolist(), strict=True)]


def holm(p: np.ndarray) -> np.ndarray:
    return multipletests(p, method="holm")[1]


def shaffer_counts(methods: int) -> list[int]:
    """For each step down, the most hypotheses that can still be true together."""
    possible = [1]  # for each number of methods, a bit for each number of true hypotheses
    for k in range(1, methods + 1):
        possible.append(0)
        for j in range(1, k + 1):
            possible[k] |= possible[k - j] << j * (j - 1) // 2
    return [(possible[-1] & (2 << i) - 1).bit_length() - 1 for i in range(methods * (methods - 1) // 2, 0, -1)]


def critical_difference(methods: int, blocks: int) -> float:
    """Nemenyi's, at 5%: mean ranks that are further apart differ."""
    return float(stats.studentized_range.ppf(0.95, methods, np.inf) / np.sqrt(2) * _standard_error(methods, blocks))


def _standard_error(methods: int, blocks: int) -> float:
    return np.sqrt(methods * (methods + 1) / (6 * blocks))
