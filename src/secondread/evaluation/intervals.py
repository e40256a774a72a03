"""Scores with 95% intervals. docs/statistics.md gives the reasoning and the measured coverage.

A score's variance is summed over patients by the delta method, with half an imaginary patient right
and half wrong in each class so that a perfect score still has width. Cross-validation doubles it. The
interval is Wilson's, at the number of independent cases that would have that variance.
"""

from collections.abc import Callable
from typing import TypedDict

import numpy as np
from scipy.special import stdtrit

from secondread.evaluation.metrics import SIGNED, auc_influence, confusion_metrics, weighted_metrics

_Z = 1.959964
# In cross-validation each pair of patients meets twice: once with either one trained on and the other
# scored. Where the score is all chance the two meetings agree, which doubles the variance.
REFIT_FACTOR = 2.0


class Estimate(TypedDict):
    value: float
    low: float
    high: float


class Scores(TypedDict):
    """A score that the scored cases cannot define, for want of a class, is None."""

    metrics: dict[str, Estimate | None]
    classes: list[dict[str, Estimate | None]]
    confusion: list[list[float]]


def score(
    labels: np.ndarray,
    predicted: np.ndarray,
    probabilities: np.ndarray,
    patients: np.ndarray,
    refitted: bool,
    weighted: bool = False,
) -> Scores:
    """`predicted` is repeats by cases, and `probabilities` is repeats by cases by classes.

    Repeats are averaged within each patient, so they never count as more patients. `weighted` adds the anosmia
    paper's metrics.
    """
    classes = probabilities.shape[-1]
    patients = np.unique(patients, return_inverse=True)[1]
    factor = REFIT_FACTOR if refitted else 1.0
    by_patient = np.zeros((patients.max() + 1, classes, classes))
    np.add.at(by_patient, (patients, labels, predicted), 1)
    by_patient /= len(predicted)
    present = np.bincount(labels, minlength=classes) > 0

    # Few patients with several cases each give a shaky variance, hence Student's t for the rarest class.
    if len(by_patient) < len(labels):
        rarest = (by_patient.sum(axis=2) > 0).sum(axis=0)[present].min()
        factor *= (stdtrit(max(rarest - 1, 1), 0.975) / _Z) ** 2
    metrics = _from_confusion(confusion_metrics, by_patient, factor)
    if weighted:
        metrics |= _from_confusion(weighted_metrics, by_patient, factor)
    if present.sum() == 1:  # with no other class to tell it from, only its recall means anything
        kept = ("accuracy", "recall_", "specificity" if present[0] else "recall")
        metrics = {name: estimate if name.startswith(kept) else None for name, estimate in metrics.items()}
    ranked = [label for label in range(classes) if present[label] and present.sum() > 1]
    aucs = {label: _auc(labels == label, probabilities[..., label], patients) for label in ranked}
    metrics["auc"] = _mean_auc(list(aucs.values()), factor)
    recalls = [metrics.pop(f"recall_{label}") for label in range(classes)]
    per_class = [
        {"recall": recall if present[label] else None, "auc": _mean_auc([aucs[label]] if label in aucs else [], factor)}
        for label, recall in enumerate(recalls)
    ]
    return {"metrics": metrics, "classes": per_class, "confusion": by_patient.sum(axis=0).round(6).tolist()}


def _from_confusion(
    measure: Callable[[np.ndarray], dict[str, np.ndarray]], by_patient: np.ndarray, factor: float
) -> dict[str, Estimate | None]:
    matrix, classes = by_patient.sum(axis=0), by_patient.shape[-1]
    cases = by_patient.sum(axis=2)
    size = cases.sum(axis=0) / np.maximum((cases > 0).sum(axis=0), 1)  # a patient's cases, in each class
    imaginary = np.where(np.eye(classes), 0.5, 0.5 / (classes - 1))
    smoothed = matrix + imaginary * size[:, None]
    step = 1e-6 * matrix.sum()
    nudges = step * np.eye(classes**2).reshape(-1, classes, classes) * (size > 0)[:, None]
    observed, centre, nudged = map(measure, (matrix, smoothed, smoothed + nudges))
    estimates: dict[str, Estimate | None] = {}
    for name, value in observed.items():
        gradient = (nudged[name] - centre[name]) / step
        variance = np.sum((by_patient.reshape(-1, classes**2) @ gradient) ** 2)
        variance += (imaginary * size[:, None] ** 2).ravel() @ gradient**2
        estimates[name] = _wilson(float(value), float(centre[name]), factor * variance, -1 if name in SIGNED else 0)
    return estimates


def _auc(positive: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The AUC, each patient's influence on it, and the number of patients on each side."""
    auc, influence = auc_influence(positive, scores)
    sides = np.array([len(np.unique(patients[side])) for side in (positive, ~positive)])
    return auc, np.bincount(patients, influence), sides


def _mean_auc(aucs: list[tuple[float, np.ndarray, np.ndarray]], factor: float) -> Estimate | None:
    if not aucs:
        return None
    value, influence = float(np.mean([auc[0] for auc in aucs])), np.mean([auc[1] for auc in aucs], axis=0)
    sides = min((auc[2] for auc in aucs), key=min)
    centre = (value * sides.min() + 0.5) / (sides.min() + 1)
    least = 0.5 * (centre**2 + (1 - centre) ** 2) * np.sum(1 / (sides + 1) ** 2) / max(1, len(aucs) - 1)
    return _wilson(value, centre, factor * max(influence @ influence, least), 0)


def _wilson(value: float, centre: float, variance: float, floor: float) -> Estimate:
    """For a score from `floor` to 1, whose variance was taken at `centre`."""
    span = 1 - floor
    p, spread = np.clip((value - floor) / span, 0, 1), (centre - floor) * (1 - centre)
    if variance <= 0 or spread <= 0:
        return {"value": value, "low": floor, "high": 1.0}
    k = _Z**2 * variance / spread  # z squared over the equivalent number of cases
    middle, half = (p + k / 2) / (1 + k), np.sqrt(k * p * (1 - p) + k**2 / 4) / (1 + k)
    low, high = (float(floor + span * np.clip(end, 0, 1)) for end in (middle - half, middle + half))
    return {"value": value, "low": min(low, value), "high": max(high, value)}
