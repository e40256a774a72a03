"""The nested loop. All that learns from data is inside `fit_phase`, which reads only its training cases."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from secondread.evaluation.splits import Split, inner_folds, sample_rows
from secondread.models.cascade import Outcomes, Phase, outcome_of, plan
from secondread.models.scaling import Scaler
from secondread.models.tuning import fit_vote
from secondread.models.vote import Ballots
from secondread.parallel import each
from secondread.recipes.schema import Recipe
from secondread.selection.selector import SwarmSelector
from secondread.study.folds import Folds
from secondread.study.intake import Dataset
from secondread.terminal import Terminal

_WORKING_MEMORY = 4 << 30  # fewer phases are fitted at once if they would need more than this together
_TUNING_EFFORT = 20  # of one inner fold, in subsets scored; only the progress bar depends on it


class Job(NamedTuple):
    """One phase of one fold. Repeat and fold count from 1; 0 marks the model fitted on all cases."""

    repeat: int
    fold: int
    phase: int
    outcomes: Outcomes
    split: Split


class Fit(NamedTuple):
    job: Job
    choices: dict[str, Any]
    ballots: Ballots | None
    phase: Phase | None
    """Kept only for the model that is saved."""


def fit_study(data: Dataset, folds: Folds, recipe: Recipe, jobs: int, terminal: Terminal) -> list[Fit]:
    splits = {(r, f): split for r, repeat in enumerate(folds.repeats, 1) for f, split in enumerate(repeat, 1)}
    if not folds.given:
        splits = {(0, 0): Split(np.arange(len(data.cases)), np.arange(0))} | splits
    # The first phase is the largest, so this order leaves the short jobs to even out the finish.
    work = [
        Job(*place, number, outcomes, split)
        for number, outcomes in enumerate(plan(len(data.classes), recipe.decision.cascade))
        for place, split in splits.items()
    ]

    def rows(job: Job) -> int:
        return len(data.table) * int((outcome_of(data.labels[job.split.train], job.outcomes) >= 0).sum())

    most = max(map(rows, work))
    memory = 12 * most * data.table.shape[2] + 40 * min(most, recipe.decision.max_basis) ** 2
    at_once = max(1, min(jobs, len(work), _WORKING_MEMORY // memory))
    # BLAS keeps to one thread, as its rounding would otherwise depend on the number of workers.
    with threadpool_limits(1), terminal.progress("Fitting", sum(rows(job) ** 1.5 for job in work)) as advance:

        def run(job: Job) -> Fit:
            size = rows(job) ** 1.5
            phase, choices = fit_phase(data, job, recipe, jobs // at_once, lambda share: advance(share * size))
            ballots = phase.ballots(data.table[0], job.split.test) if len(job.split.test) else None
            return Fit(job, choices, ballots, phase if folds.given or job.fold == 0 else None)

        return list(each(run, work, at_once))


def fit_phase(
    data: Dataset, job: Job, recipe: Recipe, jobs: int, progress: Callable[[float], None]
) -> tuple[Phase, dict[str, Any]]:
    """Scales, selects, tunes and votes. Also returns the choices made, for the results."""
    rng = np.random.default_rng([recipe.validation.seed, job.repeat, job.fold, job.phase, 1])
    targets = outcome_of(data.labels, job.outcomes)
    cases = job.split.train[targets[job.split.train] >= 0]
    versions, count, width = data.table.shape
    table = data.table.reshape(versions * count, width)
    rows = (cases + count * np.arange(versions)[:, None]).ravel()
    labels, patients = np.tile(targets[cases], versions), np.tile(data.patients[cases], versions)
    splits = inner_folds(labels, patients, recipe.validation.inner_folds, rng, copies=rows >= count)

    scaler, selection, history = Scaler.fit(table, rows), recipe.selection, []
    share = 0.0
    if selection.optimizer != "none":
        effort = selection.agents * (selection.iterations + 1)
        share = effort / (effort + _TUNING_EFFORT * len(splits))
        sample = sample_rows(labels, selection.max_rows, rng)
        sampled = [[np.flatnonzero(np.isin(sample, side)) for side in split] for split in splits]
        settings = selection.model_dump(exclude={"max_rows"})
        selector = SwarmSelector(**settings, cv=sampled, random_state=int(rng.integers(2**31)), n_jobs=jobs)
        selector.fit(
            scaler.transform(table, rows[sample]), labels[sample], progress=lambda done: progress(done * share)
        )
        scaler, history = scaler.keeping(selector.support_), selector.history_.tolist()
    values = scaler.transform(table, rows)
    vote = fit_vote(
        values, labels, len(job.outcomes), splits, recipe.decision, rng, lambda done: progress(done * (1 - share))
    )
    choices = {
        "training_cases": len(cases),
        "features_kept": len(scaler.columns),
        "selection_costs": history,
        "settings": {name: voter.classifier.model_dump() for name, voter in vote.voters.items()},
        "voting": [name for name, voter in vote.voters.items() if voter.votes],
    }
    return Phase(job.outcomes, scaler, vote), choices
