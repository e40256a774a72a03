"""From the folds' ballots to predictions and scores."""

from typing import Any

import numpy as np
import pandas as pd

from secondread.bundle.model import prediction_table
from secondread.evaluation.intervals import score
from secondread.evaluation.splits import patients_per_class
from secondread.models.cascade import combine, outcome_of
from secondread.models.classifiers.base import highest
from secondread.models.vote import Verdict
from secondread.study.fitting import Fit
from secondread.study.folds import Folds
from secondread.study.intake import Dataset


def describe_cohort(data: Dataset) -> dict[str, Any]:
    cases = np.bincount(data.labels, minlength=len(data.classes))
    patients = patients_per_class(data.labels, data.patients, len(data.classes))
    return {
        "cases": len(data.cases),
        "patients": len(np.unique(data.patients)),
        "features": len(data.feature_names),
        "feature_set": data.feature_set,
        "phantom": data.phantom,
        "classes": {
            name: {"cases": int(cases[label]), "patients": int(patients[label])}
            for label, name in enumerate(data.classes)
        },
    }


def list_irregularities(data: Dataset, folds: Folds) -> dict[str, Any]:
    return {
        "notes": data.notes + folds.notes,
        "duplicates": [[data.cases[i].name for i in pair] for pair in data.duplicates],
        "skipped": [{"case": fault.case, "problem": fault.problem} for fault in data.skipped],
    }


class Pooled:
    """The held-out verdicts of all folds. Their rows run through `cases` once for each repeat."""

    def __init__(self, data: Dataset, folds: Folds, fits: list[Fit]) -> None:
        self._data, self._folds = data, folds
        self._phases = [[fit for fit in fits if fit.job.phase == n] for n in range(fits[-1].job.phase + 1)]
        tested = [split.test for splits in folds.repeats for split in splits]
        places = [(r, f) for r, splits in enumerate(folds.repeats, 1) for f in range(1, len(splits) + 1)]
        repeat, fold = np.repeat(places, list(map(len, tested)), axis=0).T
        self._order = np.lexsort((np.concatenate(tested), repeat))
        self._repeat, self._fold = repeat[self._order], fold[self._order]
        self.cases = np.unique(np.concatenate(tested))
        self._outcomes = [phase[0].job.outcomes for phase in self._phases]
        self.verdict = combine(self._outcomes, [self._pool(phase) for phase in self._phases])

    def _pool(self, phase: list[Fit], voter: str = "") -> Verdict:
        parts = [fit.ballots.voters[voter] if voter else fit.ballots.vote for fit in phase if fit.ballots]
        return Verdict(*(np.concatenate(column)[self._order] for column in zip(*parts, strict=True)))

    def predictions(self) -> pd.DataFrame:
        data = self._data
        rows = np.tile(self.cases, len(self._folds.repeats))
        known = {
            "case": [data.cases[i].name for i in rows],
            "patient": [data.cases[i].patient or data.cases[i].name for i in rows],
            "repeat": self._repeat,
            "fold": self._fold,
            "label": [data.classes[label] for label in data.labels[rows]],
        }
        return prediction_table(known, self.verdict, data.classes)

    def scores(self) -> dict[str, Any]:
        data, labels = self._data, self._data.labels[self.cases]
        return {
            "scored_cases": len(self.cases),
            "scored_patients": len(np.unique(data.patients[self.cases])),
            **self._score(labels, self.verdict, data.classes),
            "per_patient": self._per_patient(),
            "phases": [self._phase(phase) for phase in self._phases],
        }

    def _score(
        self, labels: np.ndarray, verdict: Verdict, names: list[str], patients: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Cases labelled -1 are left out."""
        patients = self._data.patients[self.cases] if patients is None else patients
        kept = labels >= 0
        if not kept.any():
            return {"metrics": {}, "per_class": {}, "confusion": []}
        predicted = verdict.predicted.reshape(-1, len(labels))[:, kept]
        chances = verdict.probabilities.reshape(-1, len(labels), len(names))[:, kept]
        scores = score(labels[kept], predicted, chances, patients[kept], refitted=not self._folds.given)
        per_class = dict(zip(names, scores["classes"], strict=True))
        return {"metrics": scores["metrics"], "per_class": per_class, "confusion": scores["confusion"]}

    def _per_patient(self) -> dict[str, Any] | None:
        """A patient's images of one label are scored as one, by their mean probabilities."""
        data = self._data
        pairs = np.column_stack([data.patients[self.cases], data.labels[self.cases]])
        units, unit, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
        if len(units) == len(pairs):
            return None
        chances = self.verdict.probabilities.reshape(-1, len(pairs), len(data.classes))
        means = np.zeros((len(chances), len(units), len(data.classes)))
        np.add.at(means.swapaxes(0, 1), unit.ravel(), chances.swapaxes(0, 1))
        means /= sizes[:, None]
        return self._score(units[:, 1], Verdict(highest(means), means), data.classes, units[:, 0])

    def _phase(self, phase: list[Fit]) -> dict[str, Any]:
        """Scored on every case that truly belongs to it, whatever the earlier phases said."""
        outcomes = phase[0].job.outcomes
        names = [" or ".join(self._data.classes[label] for label in members) for members in outcomes]
        labels = outcome_of(self._data.labels[self.cases], outcomes)
        voters = {name: self._score(labels, self._pool(phase, name), names) for name in phase[0].choices["settings"]}
        return {
            "outcomes": names,
            "vote": self._score(labels, self._pool(phase), names),
            "voters": voters,
            "folds": [{"repeat": f.job.repeat, "fold": f.job.fold, **f.choices} for f in phase if f.ballots],
            "model": next(fit.choices for fit in phase if fit.phase),
        }
