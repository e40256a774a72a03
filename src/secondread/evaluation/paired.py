"""Whether two classifiers differ on the same cases. Patients are the independent units."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm
from statsmodels.stats import contingency_tables, proportion

from secondread.evaluation.intervals import REFIT_FACTOR
from secondread.evaluation.metrics import auc_influence


class Test(NamedTuple):
    """The first less the second, its z statistic, and the two-sided p-value."""

    difference: float
    z: float
    p: float


def z_test(first: float, first_size: int, second: float, second_size: int) -> Test:
    """Of two proportions from independent samples, with their variance pooled."""
    if first == second:
        return Test(0, 0, 1)
    sizes = np.array([first_size, second_size])
    return Test(first - second, *map(float, proportion.proportions_ztest(sizes * [first, second], sizes)))


def mcnemar(first: np.ndarray, second: np.ndarray, patients: np.ndarray, refitted: bool = False) -> Test:
    """`first` and `second` say which cases each got right, a row for each repeat.

    Exact where each patient has one verdict of one model. Otherwise each patient's gains and losses are summed,
    and the variance is taken from those sums.
    """
    gains = np.mean(np.atleast_2d(first).astype(float) - np.atleast_2d(second), axis=0)
    by_patient = np.bincount(np.unique(patients, return_inverse=True)[1], gains)
    test = _normal(by_patient / len(gains), float(gains.mean()), refitted)
    if not refitted and np.atleast_2d(first).size == len(np.unique(patients)):
        discordant = [[0, (gains > 0).sum()], [(gains < 0).sum(), 0]]
        return test._replace(p=float(contingency_tables.mcnemar(discordant, exact=True).pvalue))
    return test


def delong(
    labels: np.ndarray, first: np.ndarray, second: np.ndarray, patients: np.ndarray, refitted: bool = False
) -> Test:
    """Of two ROC AUCs, each the mean over the classes against the rest; `labels` are their numbers, from 0.

    `first` and `second` are cases by classes, or repeats of that, or the second of two classes' scores.
    Each patient's placements are summed, after Obuchowski
    (1997), which is DeLong's own test where each has one case.
    """
    first, second = (np.stack([-s, s], axis=-1) if s.ndim == 1 else s for s in map(np.asarray, (first, second)))
    first, second = (scores.reshape(-1, *scores.shape[-2:]) for scores in (first, second))
    patients, labels = np.unique(patients, return_inverse=True)[1], np.asarray(labels)
    differences, influences = [], []
    for label in np.unique(labels):
        positive = labels == label
        (a, of_a), (b, of_b) = (auc_influence(positive, chances[..., int(label)]) for chances in (first, second))
        sides = np.where(positive, *(len(np.unique(patients[side])) for side in (positive, ~positive)))
        differences.append(a - b)
        influences.append(np.bincount(patients, (of_a - of_b) * np.sqrt(sides / np.maximum(sides - 1, 1))))
    return _normal(np.mean(influences, axis=0), float(np.mean(differences)), refitted)


def _normal(influences: np.ndarray, difference: float, refitted: bool) -> Test:
    factor = REFIT_FACTOR if refitted else 1
    spread = np.sqrt(factor * influences @ influences)
    # With no spread every patient differs alike, and z is the sign test's.
    z = float(
        difference / spread if spread > 1e-12 else np.sign(round(difference, 12)) * np.sqrt(len(influences) / factor)
    )
    return Test(difference, z, float(2 * norm.sf(abs(z))))
