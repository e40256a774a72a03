import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from secondread.evaluation.intervals import score
from secondread.evaluation.metrics import confusion_metrics, weighted_metrics
from secondread.evaluation.splits import patient_folds

VECTORS = Path(__file__).parents[1] / "vectors"
PAPER = list(csv.DictReader((VECTORS / "acos_confusion.csv").read_text().splitlines()))


def scored(labels, chances, patients=None, refitted=False, repeats=1):
    chances = np.tile(chances, (repeats, 1, 1))
    return score(
        labels, chances.argmax(axis=2), chances, np.arange(len(labels)) if patients is None else patients, refitted
    )


def guesses(seed, classes, cases=90):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), rng.integers(classes, size=cases - classes)]
    weights = rng.integers(1, 6, (cases, classes)) + 2 * np.eye(classes)[labels]  # coarse, so that scores tie
    return labels, weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("row", PAPER, ids=lambda row: f"{row['phase']}-{row['classifier']}")
def test_the_papers_tables(row):
    ours = confusion_metrics(np.array([[row["tn"], row["fp"]], [row["fn"], row["tp"]]], float))
    for name in ("accuracy", "specificity", "precision", "recall", "f1"):
        assert 100 * ours[name] == pytest.approx(float(row[name]), abs=5.01e-4)
    assert ours["balanced_accuracy"] == pytest.approx(float(row["auc_balanced_accuracy"]), abs=5.01e-4)
    assert ours["mcc"] == pytest.approx(float(row["mcc"]), abs=5.01e-4)


@pytest.mark.parametrize("row", list(csv.DictReader((VECTORS / "anosmia_confusion.csv").read_text().splitlines())))
def test_the_anosmia_papers_tables(row):
    grades = ("normal", "mild", "severe")
    matrix = np.array([[row[f"{true}_as_{called}"] for called in grades] for true in grades], float)
    for name, value in weighted_metrics(matrix).items():
        assert 100 * value == pytest.approx(float(row[name.removeprefix("weighted_")]), abs=5.01e-3), name
    plain = confusion_metrics(matrix)
    expected = [float(row["plain_accuracy"]), float(row["macro_recall"])]
    assert [100 * plain["accuracy"], 100 * plain["balanced_accuracy"]] == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_scores_agree_with_scikit_learn(seed, classes):
    labels, chances = guesses(seed, classes)
    predicted, ours = chances.argmax(axis=1), scored(labels, chances)
    expected = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "mcc": metrics.matthews_corrcoef(labels, predicted),
        "auc": np.mean([metrics.roc_auc_score(labels == c, chances[:, c]) for c in range(classes)]),
    }
    if classes > 2:
        expected["kappa"] = metrics.cohen_kappa_score(labels, predicted, weights="quadratic")
    assert {name: ours["metrics"][name]["value"] for name in expected} == pytest.approx(expected)
    recalls = [one["recall"]["value"] for one in ours["classes"]]
    assert recalls == pytest.approx(metrics.recall_score(labels, predicted, average=None))
    assert all(one["low"] <= one["value"] <= one["high"] for one in ours["metrics"].values())


@pytest.mark.parametrize("right", [0, 40, 64, 71])
def test_a_plain_proportion_gets_wilsons_interval(right):
    labels = np.repeat([1, 0], [71, 5])
    recall = scored(labels, np.eye(2)[np.repeat([1, 0], [right, 76 - right])])["metrics"]["recall"]
    assert (recall["low"], recall["high"]) == pytest.approx(
        stats.binomtest(right, 71).proportion_ci(method="wilson"), abs=0.002
    )


def test_a_perfect_auc_gets_newcombes_interval():
    """Its low end solves (1 - A)^2 = z^2 V(A), with Hanley and McNeil's variance for 12 against 12."""
    labels = np.arange(24) % 2
    low = scored(labels, np.eye(2)[labels])["metrics"]["auc"]["low"]
    variance = (low * (1 - low) + 11 * (low / (2 - low) - low**2) + 11 * (2 * low**2 / (1 + low) - low**2)) / 144
    assert (1 - low) / variance**0.5 == pytest.approx(1.96, abs=1e-3)


def test_each_class_has_its_specificity():
    labels, chances = guesses(0, 3)
    expected = [metrics.recall_score(labels != c, chances.argmax(axis=1) != c) for c in range(3)]
    assert [one["specificity"]["value"] for one in scored(labels, chances)["classes"]] == pytest.approx(expected)


def test_neither_repeats_nor_more_images_count_as_more_patients():
    labels, chances = guesses(0, 3)
    once = scored(labels, chances)["metrics"]
    tripled = scored(np.tile(labels, 3), np.tile(chances, (3, 1)), np.tile(np.arange(90), 3))["metrics"]
    for name, estimate in once.items():
        assert scored(labels, chances, repeats=5)["metrics"][name] == pytest.approx(estimate)
        assert tripled[name] == pytest.approx(estimate, abs=0.01)
        assert tripled[name]["low"] <= estimate["low"]


def test_a_missing_class_leaves_its_scores_undefined():
    result = scored(np.ones(6, int), np.tile([0.2, 0.8], (6, 1)))["metrics"]
    assert {name: one["value"] for name, one in result.items() if one} == {"accuracy": 1, "recall": 1}


def test_intervals_cover_chance_on_null_cohorts_only_by_allowing_for_refitting():
    rng, labels, covered = np.random.default_rng(0), np.arange(49) % 2, []
    for _ in range(400):
        X, margin = rng.standard_normal((49, 20)), np.empty(49)
        for train, test in patient_folds(labels, np.arange(49), 5, rng):
            low, high = (X[train][labels[train] == c].mean(axis=0) for c in (0, 1))
            margin[test] = (X[test] - (low + high) / 2) @ (high - low)
        aucs = [scored(labels, np.c_[-margin, margin], refitted=refit)["metrics"]["auc"] for refit in (True, False)]
        covered.append([auc["low"] <= 0.5 <= auc["high"] for auc in aucs])
    allowing, naive = np.mean(covered, axis=0)
    assert naive < 0.92 < allowing < 0.995
