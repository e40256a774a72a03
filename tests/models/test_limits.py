"""Calibration, prediction sets, novelty and harmonising, each against a known answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from secondread.models.certainty import Certainty, Limits
from secondread.models.harmonising import Harmoniser
from secondread.models.novelty import Neighbourhood
from secondread.models.vote import Verdict

SHARES = np.array([0.7, 0.2, 0.1])


def simulated(cases, rng, slope=1.0, shifts=0.0):
    """The labels, a distorted verdict, and the true risks."""
    labels = np.append(np.arange(3), rng.choice(3, cases - 3, p=SHARES))
    evidence = 1.5 * (rng.standard_normal((cases, 3)) + 1.5 * np.eye(3)[labels])
    chances = softmax(slope * evidence + shifts, axis=1)
    return labels, Verdict(chances.argmax(axis=1), chances), softmax(evidence + np.log(SHARES), axis=1)


def limits(labels, verdict, **wanted):
    return Limits.fit(verdict, labels, SHARES, np.empty(0), Certainty(**wanted))


@given(st.floats(0.2, 1.2), st.floats(-1, 1), st.integers(0, 99))
def test_calibration_undoes_a_distortion(slope, shift, seed):
    labels, verdict, true = simulated(4000, np.random.default_rng(seed), slope, np.array([shift, 0, 0]))
    judged = limits(labels, verdict).judge(verdict, np.zeros(4000, bool))
    assert np.abs(judged.probabilities - true).mean() < 0.015
    assert np.array_equal(judged.predicted, verdict.predicted)


@pytest.mark.parametrize(("cases", "most"), [(30, 1), (400, 0.94)])
def test_sets_cover_each_class_however_few_the_cases(cases, most):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        fitted, (labels, verdict, _) = limits(*simulated(cases, rng)[:2]), simulated(1000, rng)
        sets = fitted.judge(verdict, np.zeros(1000, bool)).sets
        assert sets.any(axis=1).all()
        covered.append([sets[labels == label, label].mean() for label in range(3)])
    assert all(0.885 <= share <= most for share in np.mean(covered, axis=0))


def test_the_share_called_unfamiliar_is_the_one_asked_for_new_patients():
    rng = np.random.default_rng(0)
    patients = np.arange(4000) // 2
    table = rng.standard_normal((2000, 20))[patients] + 0.01 * rng.standard_normal((4000, 20))
    known = Neighbourhood.fit(table, np.arange(20), np.arange(1000), patients, 0.05)
    assert known.excludes(table, np.arange(1000, 4000)).mean() == pytest.approx(0.05, abs=0.025)
    assert known.excludes(table + 3, np.arange(1000, 4000)).all()


def test_combat_matches_neurocombat():
    sites = np.repeat([0, 1, 2], [8, 12, 10])
    values = (
        np.random.default_rng(0).normal(0, 1, (30, 6)) * (1 + sites[:, None] / 2) + sites[:, None] * np.arange(6) / 3
    )
    expected = [
        [0.4387, 0.1518, 2.2645, 0.7969, 0.6315, 1.6172],
        [-0.7056, -1.1519, 3.1341, 0.3541, 1.9528, 1.0916],
        [0.6149, 0.0204, -1.2418, 2.5708, -1.1865, 2.0943],
    ]  # neuroCombat 0.2
    harmoniser = Harmoniser.fit(values, sites, np.arange(3), 3, np.ones(6, bool))
    assert harmoniser.apply(values, sites)[[0, 10, 29]] == pytest.approx(np.array(expected), abs=5e-4)
    assert np.array_equal(harmoniser.apply(values, 0 * sites - 1), values)


def test_combat_leaves_gaps_constants_and_spared_columns():
    sites, values = np.arange(40) % 2, np.random.default_rng(0).standard_normal((40, 8))
    values[:, 0], values[::2, 1], values[3, 2] = 5, np.nan, np.nan
    result = Harmoniser.fit(values, sites, np.arange(2), 2, np.arange(8) < 7).apply(values, sites)
    assert np.array_equal(np.isnan(result), np.isnan(values))
    assert np.array_equal(result[:, [0, 7]], values[:, [0, 7]])


def test_thresholds_count_patients_and_not_their_rows():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    ill = 1 / (1 + np.exp(-rng.normal(2 * labels - 1)))
    rows = np.repeat(np.arange(80), np.where(ill > 0.7, 20, 1))  # the easy patients have many images
    verdict, wanted = Verdict(1 * (ill[rows] > 0.5), np.c_[1 - ill, ill][rows]), Certainty(sensitivity=0.9)
    fitted = Limits.fit(verdict, labels[rows], np.ones(2), np.ones(2), wanted, patients=rows)
    missed = (fitted.judge(verdict, np.zeros(len(rows), bool)).predicted == 0) & (labels[rows] == 1)
    assert len(np.unique(rows[missed])) == 3  # the fourth lowest of 40 is the conformal threshold: floor(41 x 0.1)
