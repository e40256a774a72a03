"""The nested loop: a model for each fold, and the one that is saved."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import cycle, groupby, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from secondread import cluster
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
from secondread.parallel import share_out
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset, settings_digest
from secondread.study.familiarity import neighbourhoods
from secondread.study.folds import Folds
from secondread.study.journal import Journal
from secondread.study.networks import Tuned, tune_network
from secondread.study.panel import Done, Made, Numbers, Task, fit_panel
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


class _Cut(NamedTuple):
    """One fold."""

    place: tuple[int, int]
    split: Split
    inner: list[Split]
    seed: list[int]
    final: bool
    """Whether its model is the study's own."""


class _Job(NamedTuple):
    """One panel of one phase of one fold."""

    place: tuple[int, int]
    phase: int
    split: Split
    task: Task
    rows: int
    saved: bool
    harmoniser: Harmoniser | None
    sites: np.ndarray

    def harmonised(self, numbers: Numbers) -> Numbers:
        return numbers._replace(table=self.harmoniser.apply(numbers.table, self.sites)) if self.harmoniser else numbers


def fit_folds(
    data: Dataset,
    folds: Folds,
    recipe: Recipe,
    jobs: int,
    progress: Progress,
    saving: bool = True,
    settled: Fit | None = None,
    out: Path | None = None,
) -> list[Fit]:
    """Without `saving`, this is one of a comparison's many studies, and no model is kept.

    The features and voters of a `settled` fit are taken over by every fold, which leaks. Finished work is
    kept under `out`, and what is found there is not done again.
    """
    tuning = _TUNING_SHARE if data.pictures else 0
    cuts = _cuts(data, folds, recipe, saving)
    networks = _networks(data, cuts, recipe, jobs, lambda share: progress(tuning * share / len(cuts)))
    plain = Numbers(data.table, data.labels)
    numbers = {
        cut.place: Numbers(network.table, data.labels) if network else plain
        for cut, network in zip(cuts, networks, strict=True)
    }
    work = [job for cut in cuts for job in _jobs(data, cut, numbers[cut.place].table, recipe, saving)]
    if settled:
        chosen = cycle(made.columns for phase in settled.panels_made for made in phase)
        work = [job._replace(task=job.task._replace(selected=next(chosen))) for job in work]
    small = data.table.size < _SMALL_TABLE
    most = max(job.rows for job in work)
    memory = 12 * most * data.table.shape[2] + 40 * min(most, recipe.decision.max_basis) ** 2
    at_once = max(1, min(jobs, len(work), _WORKING_MEMORY // memory))
    many = len(work) >= _WORTH_PROCESSES or recipe.decision.vote == "pairs" or not saving
    in_processes, total = small and at_once > 1 and many and not data.pictures, sum(map(_effort, work))
    here = not in_processes and not cluster.client.get()
    journal = out and Journal(out, hashlib.sha256(settings_digest(recipe, data) + data.digest()).digest())
    # A network trained again, on a GPU, may give other features.
    tuned = {
        cut.place: network and zlib.crc32(network.table.tobytes()) for cut, network in zip(cuts, networks, strict=True)
    }
    keys = [
        (number, job.saved, tuned[job.place], zlib.crc32(job.split.train.tobytes())) for number, job in enumerate(work)
    ]

    def advance(effort: float) -> None:
        progress((1 - tuning) * effort / total)

    def finished() -> Iterator[tuple[int, Done]]:
        run, waiting = partial(_run, recipe, jobs // at_once if here else 1, advance if here else None), []
        for number, job in enumerate(work):
            if done := journal and journal.read(keys[number]):
                advance(_effort(job))
                yield number, done
            else:
                waiting.append((numbers[job.place], (number, job)))
        for number, done in share_out(run, waiting, at_once, in_processes, ordered=False) if waiting else ():
            if journal:
                journal.write(keys[number], done)
            advance(0 if here else _effort(work[number]))
            yield number, done

    size, fits, arrived = len(work) // len(cuts), {}, defaultdict[int, dict[int, Done]](dict)
    with steady():
        for number, done in finished():
            arrived[fold := number // size][number] = done
            if len(arrived[fold]) == size:
                parts = groupby(sorted(arrived.pop(fold).items()), lambda pair: work[pair[0]].phase)
                by_phase = [[one for _, one in phase] for _, phase in parts]
                job = work[number]
                fits[fold] = _gather(data, folds, job, numbers[job.place], by_phase, recipe)._replace(
                    network=networks[fold]
                )
    return [fits[fold]._replace(rule=(settled or fits[fold]).rule) for fold in range(len(cuts))]


def _cuts(data: Dataset, folds: Folds, recipe: Recipe, saving: bool) -> list[_Cut]:
    splits = {(r, f): split for r, repeat in enumerate(folds.repeats, 1) for f, split in enumerate(repeat, 1)}
    if saving and not folds.given:
        splits = {(0, 0): Split(np.arange(len(data.cases)), np.arange(0))} | splits
    cuts = []
    for place, split in splits.items():
        rng = np.random.default_rng([*(seed := [recipe.validation.seed, *place]), 1])
        cutting = (data.labels[split.train], data.patients[split.train], recipe.validation.inner_folds, rng)
        inner = [hold_out(*cutting)] if data.pictures else inner_folds(*cutting)
        cuts.append(_Cut(place, split, inner, seed, folds.given or place == (0, 0)))
    return cuts


def _networks(data: Dataset, cuts: list[_Cut], recipe: Recipe, jobs: int, progress: Progress) -> list[Tuned | None]:
    """One after another on this machine, where each takes every core."""
    if not data.pictures:
        return [None] * len(cuts)
    remote, networks = cluster.client.get(), list[Tuned | None]()
    for network in share_out(
        partial(_tune, recipe, jobs, None if remote else progress), [(data, cut) for cut in cuts], 1
    ):
        progress(1 if remote else 0)
        networks.append(network)
    return networks


def _tune(recipe: Recipe, jobs: int, progress: Progress | None, data: Dataset, cut: _Cut) -> Tuned:
    # Selection, tuning and calibration are scored only on cases that the network did not learn from.
    cases = Split(*(cut.split.train[side] for side in cut.inner[0]))
    return tune_network(data, cases, recipe, cut.seed, cut.final, jobs, progress or (lambda share: None))


def _jobs(data: Dataset, cut: _Cut, table: np.ndarray, recipe: Recipe, saving: bool) -> Iterator[_Job]:
    decision, split = recipe.decision, cut.split
    views = data.names.views(decision.views) if decision.views else {}
    voters = [[name] for name in decision.voters] if decision.vote == "pairs" else [list(decision.voters)]
    harmoniser = harmoniser_of(data, table, split.train) if recipe.cohort.harmonise else None
    for phase, outcomes in enumerate(plan(len(data.classes), decision.cascade)):
        rows = len(table) * int((outcome_of(data.labels[split.train], outcomes) >= 0).sum())
        for number, (names, view) in enumerate(product(voters, views.items() if len(views) > 1 else [None])):
            task = Task(outcomes, names, split.train, cut.inner, [*cut.seed, phase, number, 1], view)
            yield _Job(cut.place, phase, split, task, rows, saving and cut.final, harmoniser, data.sites.codes)


def _effort(job: _Job) -> float:
    """For the progress bar: a fixed part, and one that grows with the rows."""
    return 1 + (job.rows / 200) ** 1.5


def _run(
    recipe: Recipe, jobs: int, advance: Progress | None, numbers: Numbers, numbered: tuple[int, _Job]
) -> tuple[int, Done]:
    """Without `advance`, this is in a process of its own."""
    number, job = numbered

    def progress(share: float) -> None:
        if advance:
            advance(share * _effort(job))

    with nullcontext() if advance else steady():
        numbers = job.harmonised(numbers)
        panel, inner_ballots, made = fit_panel(numbers, job.task, recipe, jobs, progress)
        ballots = panel.ballots(numbers.table[0], job.split.test) if len(job.split.test) else {}
    return number, Done(inner_ballots, ballots, made, panel if job.saved else None)


def _gather(
    data: Dataset, folds: Folds, job: _Job, numbers: Numbers, by_phase: list[list[Done]], recipe: Recipe
) -> Fit:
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
    table = job.harmonised(numbers).table[0]
    known = neighbourhoods(data, table, job.split.train, recipe.certainty.unfamiliar)
    unfamiliar = unlike(known, table, data.clues.get(LOOK), job.split.test)
    fit = Fit(*job.place, job.split, rule, ballots, made, inner, unfamiliar, None, None, None, {})
    return fit._replace(panels=panels, harmoniser=job.harmoniser, neighbourhoods=known) if job.saved else fit
