"""From the folds' ballots to predictions and scores."""

from collections import Counter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.stats import binom

from secondread.bundle.predictions import prediction_table
from secondread.evaluation.intervals import score
from secondread.models.cascade import Outcomes, outcome_of, through
from secondread.models.certainty import Judged
from secondread.models.classifiers.base import highest
from secondread.models.vote import Verdict
from secondread.study.dataset import Dataset
from secondread.study.fit import Fit
from secondread.study.folds import Folds

_PAIRS_LISTED, _FEATURES_LISTED = 8, 30
Columns = TypeVar("Columns", Verdict, Judged)


class Held(NamedTuple):
    """Held-out verdicts, as `score` takes them."""

    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    patients: np.ndarray
    refitted: bool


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

    def held(self, labels: np.ndarray, verdict: Verdict, patients: np.ndarray | None = None) -> Held:
        """Cases labelled -1 are left out."""
        patients, kept = self._data.patients[self.cases] if patients is None else patients, labels >= 0
        predicted = verdict.predicted.reshape(-1, len(labels))
        chances = verdict.probabilities.reshape(*predicted.shape, -1)
        return Held(labels[kept], predicted[:, kept], chances[:, kept], patients[kept], not self._folds.given)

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
        patients: np.ndarray | None = None,
        weighted: bool = False,
    ) -> dict[str, Any]:
        if labels.max() < 0:
            return {"metrics": {}, "per_class": {}, "confusion": []}
        scores = score(*self.held(labels, verdict, patients), weighted)
        per_class = dict(zip(names, scores["classes"], strict=True))
        return {"metrics": scores["metrics"], "per_class": per_class, "confusion": scores["confusion"]}

    def _per_patient(self) -> dict[str, Any] | None:
        """A patient's images of one label are scored as one: by their majority, and their mean probabilities."""
        data = self._data
        pairs = np.column_stack([data.patients[self.cases], data.labels[self.cases]])
        units, unit, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
        if len(units) == len(pairs):
            return None
        chances = self.verdict.probabilities.reshape(-1, len(pairs), len(data.classes))
        cast = np.eye(len(data.classes))[self.verdict.predicted.reshape(-1, len(pairs))]
        means, votes = np.zeros((2, len(chances), len(units), len(data.classes)))
        np.add.at(votes.swapaxes(0, 1), unit.ravel(), cast.swapaxes(0, 1))
        np.add.at(means.swapaxes(0, 1), unit.ravel(), chances.swapaxes(0, 1))
        means /= sizes[:, None]
        return self._score(units[:, 1], Verdict(highest(votes + means / 2), means), data.classes, units[:, 0])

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
        listed = {self._data.feature_names[i]: float(shares[i]) for i in most}
        return {
            "searches": searches,
            "mean_share": float(shares.mean()),
            "by_chance": float(by_chance),
            "most_often": listed,
        }
