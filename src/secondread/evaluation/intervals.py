"""Scores with 95% intervals. docs/statistics.md gives the reasoning and the measured coverage.

A score's variance is summed over patients by the delta method, with half an imaginary patient right
and half wrong in each class so that a perfect score still has width. Cross-validation inflates it, and so does a
threshold that each model sets for itself. The interval is Wilson's, or Newcombe's for the AUC.
"""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaincinv, stdtrit

from secondread.evaluation.metrics import SIGNED, auc_influence, confusion_metrics, weighted_metrics

_Z = 1.959964
# In cross-validation each pair of patients meets twice: once with either one trained on and the other
# scored. Where the score is all chance the two meetings agree, which doubles the variance.
REFIT_FACTOR = 2.0
# The further a model is from chance, the less its scores depend on who else was trained on. These factors for a
# perfect model are set by simulation.
_REFIT_IF_PERFECT, _AUC_REFIT_IF_PERFECT = 1.3, 1.8
# A cohort's mix of classes may be chosen or left to chance. Under cross-validation, this much of its variance
# suits both.
_MIX_IF_REFITTED = 0.4
_FEW_ERRORS, _RARE = 3, 0.25


class Estimate(TypedDict):
    value: float
    low: float
    high: float


class Scores(TypedDict):
    """A score that the scored cases cannot define, for want of a class, is None."""

    metrics: dict[str, Estimate | None]
    classes: list[dict[str, Estimate | None]]
    confusion: list[list[float]]


class _Auc(NamedTuple):
    """Of one class against the rest."""

    value: float
    influence: np.ndarray
    """Of each patient."""
    sides: np.ndarray
    """The numbers of patients in the class and outside it."""


class _Allowance(NamedTuple):
    """What the variance of a score of the confusion matrix is made of."""

    within: float
    """The factor on the variance within the classes."""
    mix: float
    """The factor on the variance that comes from the mix of classes."""
    threshold: float
    """A further variance of the first class's recall."""


def score(
    labels: np.ndarray,
    predicted: np.ndarray,
    probabilities: np.ndarray,
    patients: np.ndarray,
    refitted: bool,
    threshold_variance: float = 0,
    weighted: bool = False,
) -> Scores:
    """`predicted` is repeats by cases, and `probabilities` is repeats by cases by classes.

    Repeats are averaged within each patient, so they never count as more patients. `threshold_variance` is what a
    fitted threshold adds to the variance of the first class's recall. `weighted` adds the anosmia paper's metrics.
    """
    classes = probabilities.shape[-1]
    patients = np.unique(patients, return_inverse=True)[1]
    by_patient = np.zeros((patients.max() + 1, classes, classes))
    np.add.at(by_patient, (patients, labels, predicted), 1)
    by_patient /= len(predicted)
    present = np.bincount(labels, minlength=classes) > 0
    ranked = [label for label in range(classes) if present[label] and present.sum() > 1]
    aucs = {label: _auc(labels == label, probabilities[..., label], patients) for label in ranked}

    # Few patients with several cases each give a shaky variance, hence Student's t for the rarest class.
    shakiness = 1.0
    if len(by_patient) < len(labels):
        rarest = (by_patient.sum(axis=2) > 0).sum(axis=0)[present].min()
        shakiness = (stdtrit(max(rarest - 1, 1), 0.975) / _Z) ** 2
    strength = max(0.0, 2 * float(np.mean([auc.value for auc in aucs.values()] or 0.5)) - 1)
    factor, auc_factor = (
        shakiness * (REFIT_FACTOR - strength * (REFIT_FACTOR - least) if refitted else 1)
        for least in (_REFIT_IF_PERFECT, _AUC_REFIT_IF_PERFECT)
    )

    allowance = _Allowance(factor, 0 if threshold_variance else _MIX_IF_REFITTED if refitted else 1, threshold_variance)
    metrics = _from_confusion(confusion_metrics, by_patient, allowance)
    if weighted:
        metrics |= _from_confusion(weighted_metrics, by_patient, allowance)
    if present.sum() == 1:  # with no other class to tell it from, only its recall means anything
        kept = ("accuracy", f"recall_{present.argmax()}", "specificity" if present[0] else "recall")
        metrics = {name: estimate if name in kept else None for name, estimate in metrics.items()}
    metrics["auc"] = _mean_auc(list(aucs.values()), auc_factor)
    recalls = [metrics.pop(f"recall_{label}") for label in range(classes)]
    per_class = [
        {
            "recall": recall if present[label] else None,
            "specificity": metrics.pop(f"specificity_{label}"),
            "auc": _mean_auc([aucs[label]], auc_factor) if label in aucs else None,
        }
        for label, recall in enumerate(recalls)
    ]
    return {"metrics": metrics, "classes": per_class, "confusion": by_patient.sum(axis=0).round(6).tolist()}


def _from_confusion(
    measure: Callable[[np.ndarray], dict[str, np.ndarray]],
    by_patient: np.ndarray,
    allowance: _Allowance,
) -> dict[str, Estimate | None]:
    matrix, classes = by_patient.sum(axis=0), by_patient.shape[-1]
    cases = by_patient.sum(axis=2)
    size = cases.sum(axis=0) / np.maximum((cases > 0).sum(axis=0), 1)  # a patient's cases, in each class
    imaginary = np.where(np.eye(classes), 0.5, 0.5 / (classes - 1))
    smoothed = matrix + imaginary * size[:, None]
    step = 1e-6 * matrix.sum()
    nudges = step * np.eye(classes**2).reshape(-1, classes, classes) * (size > 0)[:, None]
    observed, centre, nudged = map(measure, (matrix, smoothed, smoothed + nudges))
    rates = smoothed / np.maximum(smoothed.sum(axis=1, keepdims=True), 1e-9)
    estimates: dict[str, Estimate | None] = {}
    for name, value in observed.items():
        gradient = ((nudged[name] - centre[name]) / step).reshape(classes, classes)
        # A case moves a score by its class, and by how it differs from its class. Refitting concerns only the second.
        of_class = np.sum(rates * gradient, axis=1)
        within = gradient - of_class[:, None]
        if allowance.threshold and np.abs(within[0]).max() > 1e-3 * np.abs(within).max():
            # A fitted threshold holds the later classes' recall nearly still, and passes their chance on to the first.
            within[1:] = 0
        variance = np.sum(np.tensordot(by_patient, within) ** 2) + np.sum(imaginary * (size[:, None] * within) ** 2)
        variance = allowance.within * variance + allowance.mix * np.sum((cases @ of_class) ** 2)
        variance += allowance.threshold * (matrix[0].sum() * (gradient[0, 0] - gradient[0, 1:].mean())) ** 2
        estimates[name] = _wilson(float(value), float(centre[name]), variance, -1 if name in SIGNED else 0)
    return estimates


def _auc(positive: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> _Auc:
    auc, influence = auc_influence(positive, scores)
    sides = np.array([len(np.unique(patients[side])) for side in (positive, ~positive)])
    return _Auc(auc, np.bincount(patients, influence), sides)


def _mean_auc(aucs: list[_Auc], factor: float) -> Estimate | None:
    """Newcombe's (2006) interval: the AUCs from which the observed one lies within 1.96 standard errors.

    Hanley and McNeil's formula says how the variance shrinks towards an AUC of 1. It is scaled to DeLong's variance
    as far as the cohort has wrongly ordered patients to measure that on.
    """
    if not aucs:
        return None
    value, influence = float(np.mean([auc.value for auc in aucs])), np.mean([auc.influence for auc in aucs], axis=0)
    sides = min((auc.sides for auc in aucs), key=min)

    def expected(auc: float) -> float:
        shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
        return auc * (1 - auc) * (1 + (sides.mean() - 1) * shape) / sides.prod()

    evidence = sides.min() * min(value, 1 - value)
    scale = (evidence * (influence @ influence) / (expected(value) or 1) + 1) / (evidence + 1)

    def excess(auc: float) -> float:
        return (auc - value) ** 2 - _Z**2 * factor * scale * expected(auc)

    inside = float(np.clip(value, 1e-9, 1 - 1e-9))
    low, high = (brentq(excess, inside, end) if end != value else value for end in (0, 1))
    if 0 < value < 1:
        high = max(high, 1 - _least_rate(1 - value, (1 - value) / (scale * expected(value))))
    return {"value": value, "low": float(low), "high": float(high)}


def _wilson(value: float, centre: float, variance: float, floor: float) -> Estimate:
    """For a score from `floor` to 1, whose variance was taken at `centre`."""
    span = 1 - floor
    p, spread = np.clip((value - floor) / span, 0, 1), (centre - floor) * (1 - centre)
    if variance <= 0 or spread <= 0:
        return {"value": value, "low": floor, "high": 1.0}
    cases = spread / variance  # so many independent ones would have that variance
    k = _Z**2 / cases
    middle, half = (p + k / 2) / (1 + k), np.sqrt(k * p * (1 - p) + k**2 / 4) / (1 + k)
    low, high = min(middle - half, _least_rate(p, cases)), max(middle + half, 1 - _least_rate(1 - p, cases))
    low, high = (float(floor + span * np.clip(end, 0, 1)) for end in (low, high))
    return {"value": value, "low": min(low, value), "high": max(high, value)}


def _least_rate(rate: float, cases: float) -> float:
    """Returns Poisson's lower bound for the rate of a few events, which the intervals above would set too high
    (Brown, Cai and DasGupta 2001). For more events, or none, it returns the rate itself."""
    is_rare = 0 < rate < _RARE and rate * cases < _FEW_ERRORS
    return float(gammaincinv(rate * cases, 0.025) / cases) if is_rare else rate
