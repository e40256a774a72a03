"""The nested loop: a model for each fold, and the one that is saved."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import cycle, groupby, product
from typing import NamedTuple

import numpy as np

from secondread.cohort import clinical
from secondread.evaluation.splits import Split, hold_out, inner_folds
from secondread.models.cascade import Panel, Rule, outcome_of, plan
from secondread.models.certainty import Certainty, Judged, Limits
from secondread.models.choosing import choose_rule
from secondread.models.harmonising import Harmoniser
from secondread.models.novelty import LOOK, Neighbourhood, unlike
from secondread.models.steady import steady
from secondread.models.tuning import Progress
from secondread.models.vote import Ballots, merged
from secondread.parallel import each
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.familiarity import neighbourhoods
from secondread.study.folds import Folds
from secondread.study.networks import Tuned, tune_network
from secondread.study.panel import Made, Numbers, Task, fit_panel
from secondread.study.sites import harmoniser_of

_WORKING_MEMORY = 4 << 30  # fewer panels are fitted at once if they would need more than this together
_SMALL_TABLE = 1 << 20  # values; fitting to fewer is mostly Python, which threads cannot share out
_WORTH_PROCESSES = 40  # jobs
_TUNING_SHARE = 0.99  # of the time, where a network is fine-tuned


class Inner(NamedTuple):
    """What a training part saw of its own cases out of fold, and what is asked of it."""

    ballots: list[Ballots]
    labels: np.ndarray
    prevalence: np.ndarray
    stakes: np.ndarray
    wanted: Certainty
    usual_slope: float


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
    inner: Inner
    unfamiliar: np.ndarray
    """Of the test cases."""
    network: Tuned | None
    panels: list[list[Panel]] | None
    """This and what follows are kept only of the model that is saved."""
    harmoniser: Harmoniser | None
    neighbourhoods: dict[str, Neighbourhood]

    def limits(self) -> Limits:
        return Limits.fit(self.rule.decide(self.inner.ballots), *self.inner[1:])

    def judged(self) -> Judged:
        return self.limits().judge(self.rule.decide(self.ballots), self.unfamiliar)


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
    harmoniser: Harmoniser | None
    sites: np.ndarray

    def harmonised(self) -> Numbers:
        table = self.numbers.table
        return self.numbers._replace(table=self.harmoniser.apply(table, self.sites) if self.harmoniser else table)


class _Done(NamedTuple):
    inner_ballots: Ballots
    ballots: Ballots
    made: Made
    panel: Panel | None


def fit_folds(
    data: Dataset,
    folds: Folds,
    recipe: Recipe,
    jobs: int,
    progress: Progress,
    saving: bool = True,
    settled: Fit | None = None,
) -> list[Fit]:
    """Without `saving`, this is one of a comparison's many studies, and no model is kept.

    The features and voters of a `settled` fit are taken over by every fold, which leaks.
    """
    tuning = _TUNING_SHARE if data.pictures else 0
    work = list(_jobs(data, folds, recipe, saving, jobs, lambda share: progress(tuning * share)))
    if settled:
        chosen = cycle(made.columns for phase in settled.panels_made for made in phase)
        work = [job._replace(task=job.task._replace(selected=next(chosen))) for job in work]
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
            fits.append(_gather(data, folds, job, list(by_phase.values()), recipe))
    return [fit._replace(rule=settled.rule) for fit in fits] if settled else fits


def _jobs(data: Dataset, folds: Folds, recipe: Recipe, saving: bool, jobs: int, progress: Progress) -> Iterator[_Job]:
    """Fine-tunes each training part's network on the way."""
    decision, validation = recipe.decision, recipe.validation
    splits = {(r, f): split for r, repeat in enumerate(folds.repeats, 1) for f, split in enumerate(repeat, 1)}
    if saving and not folds.given:
        splits = {(0, 0): Split(np.arange(len(data.cases)), np.arange(0))} | splits
    views = data.names.views(decision.views) if decision.views else {}
    voters = [[name] for name in decision.voters] if decision.vote == "pairs" else [list(decision.voters)]
    panels = list(product(voters, views.items() if len(views) > 1 else [None]))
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
        harmoniser = harmoniser_of(data, numbers.table, split.train) if recipe.cohort.harmonise else None
        for phase, outcomes in enumerate(plan(len(data.classes), decision.cascade)):
            rows = len(data.table) * int((outcome_of(labels, outcomes) >= 0).sum())
            for number, (names, view) in enumerate(panels):
                task = Task(outcomes, names, split.train, inner, [*seed, phase, number, 1], view)
                yield _Job(
                    place, phase, split, task, rows, saving and final, numbers, network, harmoniser, data.sites.codes
                )


def _effort(job: _Job) -> float:
    """For the progress bar: a fixed part, and one that grows with the rows."""
    return 1 + (job.rows / 200) ** 1.5


def _run(recipe: Recipe, jobs: int, advance: Progress | None, job: _Job) -> _Done:
    """Without `advance`, this is in a process of its own."""

    def progress(share: float) -> None:
        if advance:
            advance(share * _effort(job))

    with nullcontext() if advance else steady():
        numbers = job.harmonised()
        panel, inner_ballots, made = fit_panel(numbers, job.task, recipe, jobs, progress)
        ballots = panel.ballots(numbers.table[0], job.split.test) if len(job.split.test) else {}
    return _Done(inner_ballots, ballots, made, panel if job.saved else None)


def _gather(data: Dataset, folds: Folds, job: _Job, by_phase: list[list[_Done]], recipe: Recipe) -> Fit:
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
    # All folds take the cohort's class counts, which cut them too. Each fold's own would tilt against its test cases.
    counts = np.bincount(data.labels[job.split.train] if folds.given else data.labels, minlength=len(data.classes))
    stakes = np.ones(len(counts)) if recipe.decision.balance else counts / 1
    # Clinical columns add their evidence to the rest, where a mean of the views would dilute it.
    views = len(by_phase[0])
    slope = views / (views - 1) if clinical.FAMILY in recipe.decision.views and views > 1 else 1
    asked = (counts / counts.sum(), stakes if rule.fused else stakes[:0], recipe.certainty, slope)
    inner = Inner(inner_ballots, data.labels[inner_cases], *asked)
    table = job.harmonised().table[0]
    known = neighbourhoods(data, table, job.split.train, recipe.certainty.unfamiliar)
    unfamiliar = unlike(known, table, data.clues.get(LOOK), job.split.test)
    fit = Fit(*job.place, job.split, rule, ballots, made, inner, unfamiliar, job.network, None, None, {})
    return fit._replace(panels=panels, harmoniser=job.harmoniser, neighbourhoods=known) if job.saved else fit
