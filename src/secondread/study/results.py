"""From the folds' ballots to predictions and scores."""

from collections import Counter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.stats import binom

from secondread.bundle.predictions import prediction_table
from secondread.evaluation.intervals import Estimate, Scores, score
from secondread.models.cascade import Outcomes, outcome_of, through
from secondread.models.certainty import Judged
from secondread.models.classifiers.base import highest
from secondread.models.vote import Verdict
from secondread.study.dataset import Dataset
from secondread.study.fit import Fit
from secondread.study.folds import Folds

_PAIRS_LISTED, _FEATURES_LISTED = 8, 30
_THRESHOLD_FACTOR = 0.75  # set by simulation: the scored folds already average some of that variance
Columns = TypeVar("Columns", Verdict, Judged)


class Held(NamedTuple):
    """Held-out verdicts, as `score` takes them."""

    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    patients: np.ndarray
    refitted: bool
    threshold_variance: float


class Pooled:
    """The held-out verdicts of all folds. Their rows run through `cases` once for each repeat."""

    def __init__(self, data: Dataset, folds: Folds, fits: list[Fit]) -> None:
        self._data, self._folds, self._fits = data, folds, [fit for fit in fits if fit.fold]
        tested = [fit.split.test for fit in self._fits]
        repeat, fold = np.repeat([(fit.repeat, fit.fold) for fit in self._fits], list(map(len, tested)), axis=0).T
        self._order = np.lexsort((np.concatenate(tested), repeat))
        self._repeat, self._fold = repeat[self._order], fold[self._order]
        self.cases = np.unique(np.concatenate(tested))
        self.rows = np.tile(self.cases, len(folds.repeats))
        self.labels = data.labels[self.rows]
        self.by_fold = [fit.judged() for fit in self._fits]
        self.judged = self._pool(self.by_fold)
        self.verdict = Verdict(*self.judged[:2])
        # Under cross-validation, each model sets its own operating point, often on its single worst case.
        self._threshold_variance, self._catches_all = 0.0, False
        if fits[0].inner.wanted.sensitivity and not folds.given:
            ill, called = zip(*((fit.inner.labels > 0, fit.judged_within().predicted > 0) for fit in fits), strict=True)
            specificities = [np.mean(~positive[~truth]) for truth, positive in zip(ill, called, strict=True)]
            self._threshold_variance = _THRESHOLD_FACTOR * float(np.var(specificities, ddof=1))
            self._catches_all = bool(called[0][ill[0]].all())

    def _pool(self, parts: list[Columns]) -> Columns:
        return type(parts[0])(*(np.concatenate(column)[self._order] for column in zip(*parts, strict=True)))

    def predictions(self) -> pd.DataFrame:
        data, rows = self._data, self.rows
        known = {
            "case": [data.cases[i].name for i in rows],
            "patient": [data.cases[i].patient or data.cases[i].name for i in rows],
            "repeat": self._repeat,
            "fold": self._fold,
            "label": [data.classes[label] for label in self.labels],
        }
        return prediction_table(known, self.judged, data.classes)

    def phase_verdict(self, number: int) -> Verdict:
        return self._pool([fit.rule.phase_verdicts(fit.ballots)[number] for fit in self._fits])

    def names(self, outcomes: Outcomes) -> list[str]:
        return [" or ".join(self._data.classes[label] for label in members) for members in outcomes]

    def held(self, labels: np.ndarray, verdict: Verdict) -> Held:
        """Cases labelled -1 are left out."""
        patients, kept = self._data.patients[self.cases], labels >= 0
        predicted = verdict.predicted.reshape(-1, len(labels))
        chances = verdict.probabilities.reshape(*predicted.shape, -1)
        variance = self._threshold_variance if verdict.predicted is self.verdict.predicted else 0
        return Held(labels[kept], predicted[:, kept], chances[:, kept], patients[kept], not self._folds.given, variance)

    def operating_point(self) -> dict[str, Estimate | None]:
        """Returns the sensitivity and specificity of the later classes together against the first."""
        held = self.held(self._data.labels[self.cases], self.verdict)
        first = held.probabilities[..., 0]
        both = held._replace(
            labels=1 * (held.labels > 0),
            predicted=1 * (held.predicted > 0),
            probabilities=np.stack([first, 1 - first], -1),
        )
        metrics = self._scored(both)["metrics"]
        return {"sensitivity": metrics["recall"], "specificity": metrics["specificity"]}

    def _scored(self, held: Held, weighted: bool = False) -> Scores:
        scores = score(*held, weighted)
        # A threshold below every ill training case may miss fewer new ones than any count can show.
        for sensitivity in (scores["metrics"].get("recall"), *(one["recall"] for one in scores["classes"][1:])):
            if sensitivity and held.threshold_variance and self._catches_all:
                sensitivity["high"] = 1.0
        return scores

    def scores(self, saved: Fit) -> dict[str, Any]:
        data, labels = self._data, self._data.labels[self.cases]
        return {
            "scored_cases": len(self.cases),
            "scored_patients": len(np.unique(data.patients[self.cases])),
            **self._score(labels, self.verdict, data.classes, weighted=True),
            "per_patient": self._per_patient(),
            "phases": [self._phase(saved, number) for number in range(len(saved.rule.phases))],
            "pairs": self._pairs(),
            "selected": self._selected(),
            "network": saved.network
            and {"folds": [fit.network and fit.network.account for fit in self._fits], "model": saved.network.account},
        }

    def _score(
        self,
        labels: np.ndarray,
        verdict: Verdict,
        names: list[str],
        weighted: bool = False,
    ) -> dict[str, Any]:
        if labels.max() < 0:
            return {"metrics": {}, "per_class": {}, "confusion": []}
        return _named(self._scored(self.held(labels, verdict), weighted), names)

    def _per_patient(self) -> dict[str, Any] | None:
        """Scores each patient's cases as one: by their majority, and their mean probabilities.

        That needs one label a patient. Parting a patient's cases by their labels would let the truth into the score.
        """
        held, classes = self.held(self._data.labels[self.cases], self.verdict), len(self._data.classes)
        _, first, patient, sizes = np.unique(held.patients, return_index=True, return_inverse=True, return_counts=True)
        if len(first) == len(patient) or (held.labels != held.labels[first][patient]).any():
            return None
        means, votes = np.zeros((2, len(held.predicted), len(first), classes))
        np.add.at(votes.swapaxes(0, 1), patient, np.eye(classes)[held.predicted].swapaxes(0, 1))
        np.add.at(means.swapaxes(0, 1), patient, held.probabilities.swapaxes(0, 1))
        means /= sizes[:, None]
        joined = held._replace(
            labels=held.labels[first],
            predicted=highest(votes + means / 2),
            probabilities=means,
            patients=held.patients[first],
        )
        return _named(self._scored(joined), self._data.classes)

    def _phase(self, saved: Fit, number: int) -> dict[str, Any]:
        """Scored on every case that truly belongs to it, whatever the earlier phases said."""
        outcomes = saved.rule.phases[number]
        names, labels = self.names(outcomes), outcome_of(self._data.labels[self.cases], outcomes)

        def choices(fit: Fit) -> dict[str, Any]:
            trained = int((outcome_of(self._data.labels[fit.split.train], outcomes) >= 0).sum())
            panels = [made.choices for made in fit.panels_made[number]]
            return {"training_cases": trained, "voting": fit.rule.voting[number], "panels": panels}

        voters = {
            name: self._pool([fit.ballots[number][name] for fit in self._fits])
            for name in self._fits[0].ballots[number]
        }
        return {
            "outcomes": names,
            "vote": self._score(labels, self.phase_verdict(number), names),
            "voters": {name: self._score(labels, verdict, names) for name, verdict in voters.items()},
            "folds": [{"repeat": fit.repeat, "fold": fit.fold, **choices(fit)} for fit in self._fits],
            "model": choices(saved),
        }

    def _pairs(self) -> list[dict[str, Any]]:
        """Those most often chosen, each scored on its own in every fold."""
        chosen = Counter(
            chain for fit in self._fits if fit.rule.by_pairs for chain in zip(*fit.rule.voting, strict=True)
        )
        labels, rows = self._data.labels[self.cases], []
        for chain, count in chosen.most_common(_PAIRS_LISTED):
            verdict = self._pool([through(fit.rule.phases, fit.ballots, chain) for fit in self._fits])
            rows.append({"voters": list(chain), "folds": count, **self._score(labels, verdict, self._data.classes)})
        return rows

    def _selected(self) -> dict[str, Any]:
        kept = [made.columns for fit in self._fits for phase in fit.panels_made for made in phase]
        searches = len(kept)
        shares = np.bincount(np.concatenate(kept), minlength=len(self._data.feature_names)) / searches
        most = np.argsort(-shares, kind="stable")[:_FEATURES_LISTED]
        # The share that the luckiest feature reaches, 19 times in 20, if each search picks at random.
        by_chance = binom.ppf(0.95 ** (1 / len(shares)), searches, shares.mean()) / searches
        listed = {self._data.feature_names[i]: float(shares[i]) for i in most if not self._data.unnameable[i]}
        return {
            "searches": searches,
            "mean_share": float(shares.mean()),
            "by_chance": float(by_chance),
            "most_often": listed,
        }


def _named(scores: Scores, classes: list[str]) -> dict[str, Any]:
    per_class = dict(zip(classes, scores["classes"], strict=True))
    return {"metrics": scores["metrics"], "per_class": per_class, "confusion": scores["confusion"]}
