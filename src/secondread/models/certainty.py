"""What a verdict is worth: calibrated probabilities, an operating point, a prediction set, and when to refer.

All of it is learned from the out-of-fold verdicts within a training part. docs/referral.md gives the reasoning.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from secondread.models.classifiers.base import highest
from secondread.models.rows import class_weights
from secondread.models.vote import Verdict
from secondread.settings import Settings

_FLOOR = 1e-6
_SLOPE_DOUBT, _SHIFT_DOUBT = 0.3, 0.5  # deviations of the priors on the slope's logarithm and on the shifts


class Certainty(Settings):
    """The `[certainty]` section of a recipe."""

    coverage: Annotated[float, Field(ge=0.5, lt=1)] = 0.9
    sensitivity: Annotated[float, Field(ge=0, le=1)] = 0.0
    confidence: Annotated[float, Field(ge=0, lt=1)] = 0.8
    unfamiliar: Annotated[float, Field(ge=0, le=0.5)] = 0.02


class Judged(NamedTuple):
    predicted: np.ndarray
    probabilities: np.ndarray
    sets: np.ndarray
    """For each row and class, whether the class is in the row's prediction set."""
    ambiguous: np.ndarray
    unfamiliar: np.ndarray
    missing: np.ndarray
    """For each row, which values it lacks, if they are too many; otherwise empty text."""
    thresholds: np.ndarray
    """The probability that the predicted class had to reach."""


@dataclass(frozen=True)
class Limits:
    """Thresholds apply to the even probabilities: those that would hold if all classes were equally common."""

    slope: np.ndarray
    shifts: np.ndarray
    prevalence: np.ndarray
    floors: np.ndarray
    """For each class, the least probability that puts it in the set."""
    confidence: np.ndarray
    """The least probability of the predicted class that is not ambiguous."""
    alarm: np.ndarray
    """The least probability of all later classes together that overrules the first; NaN leaves the verdict."""
    stakes: np.ndarray
    """If not empty, the class whose probability times its stake is highest is predicted, in place of the vote."""

    @classmethod
    def fit(
        cls,
        verdict: Verdict,
        labels: np.ndarray,
        prevalence: np.ndarray,
        stakes: np.ndarray,
        wanted: Certainty,
        usual_slope: float = 1,
        patients: np.ndarray | None = None,
    ) -> Self:
        """Without `patients`, each case is its own."""
        patients = np.arange(len(labels)) if patients is None else patients
        slope, shifts = _calibration(verdict.probabilities, labels, usual_slope)
        even = _tempered(verdict.probabilities, slope, shifts)
        floors = [
            _reached_by(even[labels == label, label], patients[labels == label], wanted.coverage)
            for label in range(len(prevalence))
        ]
        ill = 1 - even[labels > 0, 0]  # if they are too few to promise the share, all of them are caught
        alarm = np.nan
        if wanted.sensitivity:
            alarm = max(_reached_by(ill, patients[labels > 0], wanted.sensitivity), ill.min())
        return cls(slope, shifts, prevalence, np.array(floors), np.array(wanted.confidence), np.array(alarm), stakes)

    @classmethod
    def unknown(cls, classes: int) -> Self:
        """With no case to learn from, the verdict stands as it is, and no class can be ruled out."""
        zeros = np.zeros(classes)
        return cls(np.array(1.0), zeros, zeros + 1, zeros, np.array(0.0), np.array(np.nan), zeros[:0])

    def judge(self, verdict: Verdict, unfamiliar: np.ndarray, missing: np.ndarray | None = None) -> Judged:
        even, rows = _tempered(verdict.probabilities, self.slope, self.shifts), np.arange(len(unfamiliar))
        predicted = highest(even * self.stakes) if len(self.stakes) else verdict.predicted
        if not np.isnan(self.alarm):
            later = np.where(predicted > 0, predicted, 1 + highest(even[:, 1:]))
            predicted = np.where(1 - even[:, 0] >= self.alarm - 1e-12, later, 0)
        sets = even >= self.floors - 1e-12
        sets[rows, predicted] = True
        ambiguous = (sets.sum(axis=1) > 1) | (even[rows, predicted] < self.confidence)
        risks = even * self.prevalence
        risks /= risks.sum(axis=1, keepdims=True)
        missing = np.full(len(rows), "", object) if missing is None else missing
        return Judged(predicted, risks, sets, ambiguous, unfamiliar, missing, self._thresholds(even, predicted))

    def _thresholds(self, even: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Returns the probability below which each row's predicted class would lose, if the other classes kept their
        ratios. With two classes, that is the same for every row of one predicted class."""
        own = np.eye(len(self.prevalence), dtype=bool)[predicted]
        others, weights = np.where(own, 0, even), self.stakes if len(self.stakes) else np.exp(-self.shifts)
        if np.isnan(self.alarm):
            needed = (others * weights).max(axis=1) / weights[predicted]
        else:
            odds, later = (self.alarm + 1e-300) / (1 - self.alarm + 1e-300), others[:, 1:].sum(axis=1)
            to_lead = (others * weights)[:, 1:].max(axis=1) / weights[predicted]
            needed = np.where(predicted == 0, later / odds, np.maximum(others[:, 0] * odds - later, to_lead))
        needed = np.minimum(needed, even[own]) * self.prevalence[predicted]
        return needed / np.maximum(needed + others @ self.prevalence, 1e-300)


def _tempered(chances: np.ndarray, slope: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    logits = slope * np.log(np.maximum(chances, _FLOOR)) + shifts
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _calibration(chances: np.ndarray, labels: np.ndarray, usual: float) -> tuple[np.ndarray, np.ndarray]:
    """One temperature and a shift for each class. The priors keep a few cases from changing much, and the slope
    stays positive, so no order is ever reversed."""
    from scipy.optimize import minimize

    classes, logs = chances.shape[1], np.log(np.maximum(chances, _FLOOR))
    weights, ideal = class_weights(labels, classes, True)[labels], np.eye(classes)[labels]
    precision = np.array([_SLOPE_DOUBT, *[_SHIFT_DOUBT] * classes]) ** -2.0

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        even = _tempered(chances, usual * np.exp(point[0]), point[1:])
        misfit = weights[:, None] * (even - ideal)
        gradient = np.append(usual * np.exp(point[0]) * np.sum(misfit * logs), misfit.sum(axis=0))
        loss = -weights @ np.log(np.maximum((even * ideal).sum(axis=1), 1e-300))
        return loss + precision @ point**2 / 2, gradient + precision * point

    best = minimize(cost, np.zeros(1 + classes), jac=True, bounds=[(-10, 10)] * (1 + classes), tol=1e-12).x
    return np.array(usual * np.exp(best[0])), best[1:]


def fewest_cases(share: float) -> float:
    """That a threshold needs, to promise this share."""
    return np.ceil(share / (1 - share) - 1e-9) if share < 1 else np.inf


def _reached_by(scores: np.ndarray, patients: np.ndarray, share: float) -> float:
    """Returns the highest threshold that a new patient's score reaches with at least this probability, or 0 if the
    patients are too few. Each patient has a weight of 1, which their cases share."""
    _, patient, sizes = np.unique(patients, return_inverse=True, return_counts=True)
    order = np.argsort(scores, kind="stable")
    weights = 1 / sizes[patient[order]]
    allowed = np.cumsum(weights) - weights <= (len(sizes) + 1) * (1 - share) - 1 + 1e-9
    return float(scores[order][allowed][-1]) if allowed.any() else 0.0
