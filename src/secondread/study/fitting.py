"""The nested loop: a model for each fold, and the one that is saved."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from secondread.evaluation.splits import Split, hold_out, inner_folds
from secondread.models.cascade import Panel, Rule, outcome_of, plan
from secondread.models.choosing import choose_rule
from secondread.models.steady import steady
from secondread.models.tuning import Progress
from secondread.models.vote import Ballots, merged
from secondread.parallel import each
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.folds import Folds
from secondread.study.networks import Tuned, tune_network
from secondread.study.panel import Made, Numbers, Task, fit_panel

_WORKING_MEMORY = 4 << 30  # fewer panels are fitted at once if they would need more than this together
_SMALL_TABLE = 1 << 20  # values; fitting to fewer is mostly Python, which threads cannot share out
_WORTH_PROCESSES = 40  # jobs
_TUNING_SHARE = 0.99  # of the time, where a network is fine-tuned


class Fit(NamedTuple):
    """One fold's model. Repeat and fold count from 1; 0 marks the model fitted on all cases."""

    repeat: int
    fold: int
    split: Split
    rule: Rule
    ballots: list[Ballots]
    """Of each phase, for the test cases."""
    panels_made: list[list[Made]]
    """Of each phase and panel."""
    panels: list[list[Panel]] | None
    """Only of the model that is saved."""
    network: Tuned | None


class _Job(NamedTuple):
    """One panel of one phase of one fold."""

    place: tuple[int, int]
    phase: int
    split: Split
    task: Task
    rows: int
    saved: bool
    numbers: Numbers
    network: Tuned | None


class _Done(NamedTuple):
    inner_ballots: Ballots
    ballots: Ballots
    made: Made
    panel: Panel | None


def fit_folds(
    data: Dataset, folds: Folds, recipe: Recipe, jobs: int, progress: Progress, saving: bool = True
) -> list[Fit]:
    """Without `saving`, this is one of a comparison's many studies, and no model is kept."""
    tuning = _TUNING_SHARE if data.pictures else 0
    work = list(_jobs(data, folds, recipe, saving, jobs, lambda share: progress(tuning * share)))
    small = data.table.size < _SMALL_TABLE
    most = max(job.rows for job in work)
    memory = 12 * most * data.table.shape[2] + 40 * min(most, recipe.decision.max_basis) ** 2
    at_once = max(1, min(jobs, len(work), _WORKING_MEMORY // memory))
    many = len(work) >= _WORTH_PROCESSES or recipe.decision.vote == "pairs" or not saving
    in_processes, fits, total = small and at_once > 1 and many and not data.pictures, [], sum(map(_effort, work))

    def advance(effort: float) -> None:
        progress((1 - tuning) * effort / total)

    with steady():
        run = partial(_run, recipe, jobs // at_once, None if in_processes else advance)
        finished = zip(work, each(run, work, at_once, in_processes), strict=True)
        for _, of_fold in groupby(finished, lambda pair: pair[0].place):
            by_phase: dict[int, list[_Done]] = {}
            for job, done in of_fold:
                by_phase.setdefault(job.phase, []).append(done)
                advance(_effort(job) if in_processes else 0)
            fits.append(_gather(data, job, list(by_phase.values()), recipe))
    return fits


def _jobs(data: Dataset, folds: Folds, recipe: Recipe, saving: bool, jobs: int, progress: Progress) -> Iterator[_Job]:
    """Fine-tunes each training part's network on the way."""
    decision, validation = recipe.decision, recipe.validation
    splits = {(r, f): split for r, repeat in enumerate(folds.repeats, 1) for f, split in enumerate(repeat, 1)}
    if saving and not folds.given:
        splits = {(0, 0): Split(np.arange(len(data.cases)), np.arange(0))} | splits
    panels = [[name] for name in decision.voters] if decision.vote == "pairs" else [list(decision.voters)]
    for place, split in splits.items():
        labels, seed = data.labels[split.train], [validation.seed, *place]
        cutting = (labels, data.patients[split.train], validation.inner_folds, np.random.default_rng([*seed, 1]))
        inner = [hold_out(*cutting)] if data.pictures else inner_folds(*cutting)
        network, final = None, folds.given or place == (0, 0)
        if data.pictures:
            # Selection, tuning and calibration are scored only on cases that the network did not learn from.
            cases = Split(*(split.train[side] for side in inner[0]))
            network = tune_network(data, cases, recipe, seed, final, jobs, lambda done: progress(done / len(splits)))
        numbers = Numbers((network or data).table, data.labels)
        for phase, outcomes in enumerate(plan(len(data.classes), decision.cascade)):
            rows = len(data.table) * int((outcome_of(labels, outcomes) >= 0).sum())
            for number, voters in enumerate(panels):
                task = Task(outcomes, voters, split.train, inner, [*seed, phase, number, 1])
                yield _Job(place, phase, split, task, rows, saving and final, numbers, network)


def _effort(job: _Job) -> float:
    """For the progress bar: a fixed part, and one that grows with the rows."""
    return 1 + (job.rows / 200) ** 1.5


def _run(recipe: Recipe, jobs: int, advance: Progress | None, job: _Job) -> _Done:
    """Without `advance`, this is in a process of its own."""

    def progress(share: float) -> None:
        if advance:
            advance(share * _effort(job))

    with nullcontext() if advance else steady():
        panel, inner_ballots, made = fit_panel(job.numbers, job.task, recipe, jobs, progress)
        ballots = panel.ballots(job.numbers.table[0], job.split.test) if len(job.split.test) else {}
    return _Done(inner_ballots, ballots, made, panel if job.saved else None)


def _gather(data: Dataset, job: _Job, by_phase: list[list[_Done]], recipe: Recipe) -> Fit:
    """Joins one fold's panels, and chooses who votes. `job` is any of that fold's."""
    inner_cases = job.task.train[np.concatenate([split.test for split in job.task.inner])]
    inner_ballots = [merged(done.inner_ballots for done in phase) for phase in by_phase]
    phases = plan(len(data.classes), recipe.decision.cascade)
    rule = choose_rule(phases, inner_ballots, data.labels[inner_cases], recipe.decision)
    ballots = [merged(done.ballots for done in phase) for phase in by_phase]
    made = [[done.made for done in phase] for phase in by_phase]
    panels = [
        [done.panel for done in phase if done.panel and not set(voting).isdisjoint(done.inner_ballots)]
        for phase, voting in zip(by_phase, rule.voting, strict=True)
    ]
    return Fit(*job.place, job.split, rule, ballots, made, panels if job.saved else None, job.network)
