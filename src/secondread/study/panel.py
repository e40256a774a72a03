"""Fitting one panel of voters. All that learns from the features is here, and reads only the training cases."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from secondread.evaluation.splits import Split, sample_rows
from secondread.models.cascade import Outcomes, Panel, outcome_of
from secondread.models.rows import Rows, Training
from secondread.models.scaling import Scaler
from secondread.models.tuning import InnerFolds, OwnError, Progress, Trial, tune
from secondread.models.vote import Ballots, Voters
from secondread.recipes.schema import Recipe, Selection
from secondread.selection.selector import SwarmSelector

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


class Fitted(NamedTuple):
    panel: Panel
    inner_ballots: Ballots
    """Out of fold, for the test cases of one inner split after another."""
    choices: dict[str, Any]


def fit_panel(
    data: Numbers, task: Task, recipe: Recipe, jobs: int = 1, progress: Progress = lambda share: None
) -> Fitted:
    """Voters that share features are tuned after the selection. One with its own is tuned before it."""
    rng, decision, selection = np.random.default_rng(task.seed), recipe.decision, recipe.selection
    targets = outcome_of(data.labels[task.train], task.outcomes)
    own = np.flatnonzero(targets >= 0)
    versions, count, width = data.table.shape
    table = data.table.reshape(versions * count, width)
    rows, labels = (task.train[own] + count * np.arange(versions)[:, None]).ravel(), np.tile(targets[own], versions)
    # A copy is trained on when its original is. The originals come first, and only they are scored.
    splits = [
        Split(np.flatnonzero(np.tile(np.isin(own, train), versions)), np.flatnonzero(np.isin(own, test)))
        for train, test in task.inner
    ]
    basis, seed = sample_rows(labels, decision.max_basis, rng), int(rng.integers(2**31))
    scaled = cache(partial(Scaler.fit, table, rows))

    def folds(kind: str, kept: np.ndarray | None = None) -> InnerFolds:
        values = (scaled(kind) if kept is None else scaled(kind).keeping(kept)).transform(table, rows)
        return InnerFolds(Training(values, labels, len(task.outcomes), decision.balance, basis), splits, seed, kind)

    spaces, kind, tuned = {name: decision.voters[name] for name in task.voters}, decision.scalers[0], None
    effort = selection.agents * (selection.iterations + 1) * (selection.optimizer != "none")
    share = effort / (effort + _TUNING_EFFORT * len(splits))
    if decision.vote == "pairs":
        (tuned,) = tune(cache(folds), spaces, decision, lambda done: progress(done * (1 - share))).values()
        kind = tuned.scaler
    kept, costs = np.ones(width, bool), []
    if effort:
        sample = sample_rows(labels, selection.max_rows, rng)
        own_error = partial(OwnError, tuned.classifier, selection.balanced, seed) if tuned else None
        selector = _selector(selection, splits, sample, own_error, int(rng.integers(2**31)), jobs)
        selector.fit(
            scaled(kind).transform(table, rows[sample]), labels[sample], progress=lambda done: progress(done * share)
        )
        kept, costs = selector.support_, selector.history_.tolist()
    inner, scaler = folds(kind, kept), scaled(kind).keeping(kept)

    tested = np.concatenate([split.test for split in task.inner])
    scores = {name: np.zeros((len(tested), len(task.outcomes))) for name in spaces}
    if tuned:
        # A pair's later stage also meets the cases that its first stage wrongly passes on, so it scores them all.
        (name,), classifier = spaces, tuned.classifier
        scores[name] = np.vstack(
            [
                classifier.scores(
                    classifier.fit(part, seed), Rows(scaler.transform(table, task.train[test]), part.basis.values)
                )
                for (part, _), (_, test) in zip(inner.parts(classifier.uses_basis), task.inner, strict=True)
            ]
        )
        trials: dict[str, Trial] = {name: tuned._replace(scores=scores[name][targets[tested] >= 0])}
    else:
        trials = tune(lambda kind: inner, spaces, decision, lambda done: progress(done * (1 - share)))
        for name, trial in trials.items():
            scores[name][targets[tested] >= 0] = trial.scores
    voters = Voters.fit(inner, trials)
    settings = {name: trial.classifier.model_dump(include=set(spaces[name])) for name, trial in trials.items()}
    choices = {"scaler": kind, "features_kept": int(kept.sum()), "selection_costs": costs, "settings": settings}
    return Fitted(Panel(scaler, voters), {name: voters.members[name].verdict(scores[name]) for name in spaces}, choices)


def _selector(
    selection: Selection,
    splits: list[Split],
    sample: np.ndarray,
    own_error: Callable[..., Any] | None,
    seed: int,
    jobs: int,
) -> SwarmSelector:
    return SwarmSelector(
        **selection.model_dump(exclude={"max_rows", "scored_by"}),
        cv=[[np.flatnonzero(np.isin(sample, side)) for side in split] for split in splits],
        scorer=own_error if selection.scored_by == "member" else None,
        random_state=seed,
        n_jobs=jobs,
    )
