"""Fitting one panel of voters. All that learns from the features is here, and reads only the training cases."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from secondread.evaluation.splits import Split, sample_rows
from secondread.models.cascade import Outcomes, Panel, outcome_of
from secondread.models.classifiers.base import Classifier, scores_of
from secondread.models.rows import Rows, Training
from secondread.models.scaling import Scaler
from secondread.models.tuning import InnerFolds, OwnError, Progress, Trial, tune
from secondread.models.vote import Ballots, Voters
from secondread.recipes.schema import Recipe
from secondread.selection.optimizers import OPTIMIZERS
from secondread.study.selecting import select

_TUNING_EFFORT = 20  # of one inner fold, in subsets scored; only the progress bar depends on it


class Numbers(NamedTuple):
    table: np.ndarray
    """[version, case, feature]"""
    labels: np.ndarray


class Task(NamedTuple):
    outcomes: Outcomes
    voters: list[str]
    train: np.ndarray
    inner: list[Split]
    """Of the training cases, by their places in `train`."""
    seed: list[int]
    view: tuple[str, np.ndarray] | None = None
    """Its name and columns, if the voters are given only some."""
    selected: np.ndarray | None = None
    """The columns, if they were selected beforehand."""


class Made(NamedTuple):
    """How a panel came about. Only `choices` enters a study's results, which must repeat exactly."""

    choices: dict[str, Any]
    columns: np.ndarray
    seconds: float
    tuning_seconds: dict[str, float]
    """The part of that which each voter took."""


class Fitted(NamedTuple):
    panel: Panel
    inner_ballots: Ballots
    """Out of fold, for the test cases of one inner split after another."""
    made: Made


class Done(NamedTuple):
    """A panel's work for one fold."""

    inner_ballots: Ballots
    ballots: Ballots
    made: Made
    panel: Panel | None
    """Only of the model that is saved."""


def fit_panel(
    data: Numbers, task: Task, recipe: Recipe, jobs: int = 1, progress: Progress = lambda share: None
) -> Fitted:
    """Voters that share features are tuned after the selection. One with its own is tuned before it."""
    started = time.perf_counter()
    part, decision, selection = _TrainingPart(data, task, recipe), recipe.decision, recipe.selection
    spaces = {name: decision.voters[name] for name in task.voters}
    effort = selection.agents * (selection.iterations + 1) * (selection.optimizer in OPTIMIZERS)
    selecting = effort / (effort + _TUNING_EFFORT * len(task.inner))

    def tuned(folds: Callable[[str], InnerFolds]) -> dict[str, Trial]:
        return tune(folds, spaces, decision, lambda done: progress(done * (1 - selecting)))

    def selected(kind: str, classifier: Classifier | None = None) -> tuple[Scaler, dict[str, Any]]:
        scaler, search = part.select(kind, classifier, jobs, lambda done: progress(done * selecting))
        return part.contrasting(scaler) if decision.contrasts else scaler, search

    if decision.vote == "pairs":
        ((name, best),) = tuned(cache(lambda kind: part.folds(part.scaler(kind), kind))).items()
        kind, (scaler, search) = best.scaler, selected(best.scaler, best.classifier)
        inner = part.folds(scaler, kind)
        # A pair's later stage also meets the cases that its first stage wrongly passes on.
        scores = {name: part.score_every_case(best.classifier, scaler, inner)}
        trials = {name: best._replace(scores=scores[name][part.belongs])}
    else:
        kind, (scaler, search) = decision.scalers[0], selected(decision.scalers[0])
        inner = part.folds(scaler, kind)
        trials = tuned(lambda kind: inner)
        scores = {name: np.zeros((len(part.belongs), len(task.outcomes))) for name in trials}
        for name, trial in trials.items():
            scores[name][part.belongs] = trial.scores

    suffix, view = (f"@{task.view[0]}", task.view[1]) if task.view else ("", None)
    named = {name + suffix: trial for name, trial in trials.items()}
    panel = Panel(scaler, Voters.fit(inner, named, decision.vote == "fusion"), view)
    ballots = {name + suffix: panel.voters.members[name + suffix].verdict(scores[name]) for name in trials}
    if decision.vote != "pairs" and len(strangers := part.tested[~part.belongs]):
        # Calibration needs every case's way through the cascade, and the panel has not learned from these.
        for name, verdict in panel.ballots(data.table[0], strangers).items():
            ballots[name].predicted[~part.belongs], ballots[name].probabilities[~part.belongs] = verdict
    settings = {name + suffix: trial.classifier.model_dump(include=set(spaces[name])) for name, trial in trials.items()}
    choices = {"scaler": kind, "features_kept": len(scaler.columns), **search, "settings": settings}
    spent = {name: inner.seconds[type(trial.classifier)] for name, trial in named.items()}
    return Fitted(panel, ballots, Made(choices, part.columns[scaler.columns], time.perf_counter() - started, spent))


class _TrainingPart:
    """The training cases that belong to one phase, followed by their augmented copies."""

    def __init__(self, data: Numbers, task: Task, recipe: Recipe) -> None:
        self._task, self._recipe, self._rng = task, recipe, np.random.default_rng(task.seed)
        versions, count, width = data.table.shape
        self.columns = task.view[1] if task.view else np.arange(width)
        targets = outcome_of(data.labels[task.train], task.outcomes)
        own = np.flatnonzero(targets >= 0)
        self._table = (data.table.take(self.columns, axis=2) if task.view else data.table).reshape(versions * count, -1)
        self._rows = (task.train[own] + count * np.arange(versions)[:, None]).ravel()
        self._labels = np.tile(targets[own], versions)
        # A copy is trained on when its original is, and only originals are scored.
        self._splits = [
            Split(np.flatnonzero(np.tile(np.isin(own, train), versions)), np.flatnonzero(np.isin(own, test)))
            for train, test in task.inner
        ]
        self._basis = sample_rows(self._labels, recipe.decision.max_basis, self._rng)
        self._seed = int(self._rng.integers(2**31))
        self.scaler = cache(partial(Scaler.fit, self._table, self._rows))
        self.tested = task.train[np.concatenate([split.test for split in task.inner])]
        self.belongs = outcome_of(data.labels[self.tested], task.outcomes) >= 0
        """For each inner test case, whether it is of this phase."""

    def contrasting(self, scaler: Scaler) -> Scaler:
        return scaler.contrasting(self._table, self._rows[self._basis])

    def folds(self, scaler: Scaler, kind: str) -> InnerFolds:
        values, balance = scaler.transform(self._table, self._rows), self._recipe.decision.balance
        training = Training(values, self._labels, len(self._task.outcomes), balance, self._basis)
        return InnerFolds(training, self._splits, self._seed, kind)

    def select(
        self, kind: str, classifier: Classifier | None, jobs: int, progress: Progress
    ) -> tuple[Scaler, dict[str, Any]]:
        """The scaler that keeps the selected features, and an account of the search."""
        selection, scaler = self._recipe.selection, self.scaler(kind)
        if self._task.selected is not None:
            scaler = scaler.keeping(np.isin(self.columns, self._task.selected))
        if selection.optimizer == "none" or self._task.selected is not None:
            return scaler, {"selection_costs": [], "subsets_scored": 0}
        sample = sample_rows(self._labels, selection.max_rows, self._rng)
        splits = [Split(*(np.flatnonzero(np.isin(sample, side)) for side in split)) for split in self._splits]
        own = classifier if selection.scored_by == "member" else None
        scorer = partial(OwnError, own, selection.balanced, self._seed) if own else None
        X, y, seed = scaler.transform(self._table, self._rows[sample]), self._labels[sample], self._rng.integers(2**31)
        mask, costs, scored = select(X, y, splits, selection, scorer, int(seed), jobs, progress)
        return scaler.keeping(mask), {"selection_costs": costs, "subsets_scored": scored}

    def score_every_case(self, classifier: Classifier, scaler: Scaler, inner: InnerFolds) -> np.ndarray:
        """Out-of-fold scores of all inner test cases, of this phase or not."""
        scores = []
        for (training, _), (_, test) in zip(inner.parts(classifier.uses_basis), self._task.inner, strict=True):
            rows = Rows(scaler.transform(self._table, self._task.train[test]), training.basis.values)
            scores += scores_of([(classifier, classifier.fit(training, self._seed))], rows)
        return np.vstack(scores)
