import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondread.evaluation.splits import hold_out, inner_folds, leave_one_patient_out, patient_folds, sample_rows


@st.composite
def cohorts(draw):
    """Five or more patients of each class, with 1 to 9 images each; a few have a second label."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    of_patient = np.repeat([0, 1, 2], rng.integers(5, 20, 3))
    patients = np.repeat(np.arange(len(of_patient)), rng.integers(1, 10, len(of_patient)))
    twice = rng.choice(np.flatnonzero(of_patient == 0), 2)
    return np.r_[of_patient[patients], 1, 1], np.r_[patients, twice] * 3, rng


@given(cohorts(), st.integers(2, 5))
def test_folds_keep_patients_whole_and_hold_every_class(cohort, folds):
    labels, patients, rng = cohort
    splits = patient_folds(labels, patients, folds, rng)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(labels)))
    for train, test in splits:
        assert len(train) + len(test) == len(labels)
        assert not set(patients[train]) & set(patients[test])
        assert set(labels[test]) == {0, 1, 2}


def test_inner_folds_shrink_to_the_rarest_class():
    labels = np.repeat([0, 1], [20, 3])
    assert len(inner_folds(labels, np.arange(23), 10, np.random.default_rng(0))) == 3


def test_leaving_one_out_keeps_the_class_counts_equal():
    labels = np.repeat([0, 1, 2], [9, 6, 4])
    splits = leave_one_patient_out(labels, np.arange(19), np.random.default_rng(0))
    assert [test.tolist() for _, test in splits] == [[i] for i in range(19)]
    assert all(np.bincount(labels[train]).tolist() == [8, 5, 3] and test[0] not in train for train, test in splits)


def test_a_sample_keeps_the_shares_and_every_class():
    labels = np.repeat([0, 1, 2], [7500, 2499, 1])
    assert np.bincount(labels[sample_rows(labels, 101, np.random.default_rng(0))]).tolist() == [75, 25, 1]


@pytest.mark.parametrize("seed", range(10))
def test_a_rare_class_is_on_both_sides_of_a_hold_out_without_enlarging_it(seed):
    labels = np.repeat([0, 1, 2, 3], [70, 70, 2, 2])
    train, aside = hold_out(labels, np.arange(144), 7, np.random.default_rng(seed))
    assert set(labels[train]) == set(labels[aside]) == {0, 1, 2, 3}
    assert len(aside) <= 24
