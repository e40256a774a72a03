"""The nested loop: a model for each fold, and the one that is saved."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from secondread.evaluation.splits import Split, inner_folds
from secondread.models.cascade import Outcomes, Panel, Rule, outcome_of, plan
from secondread.models.choosing import choose_rule
from secondread.models.steady import steady
from secondread.models.tuning import Progress
from secondread.models.vote import Ballots
from secondread.parallel import each
from secondread.recipes.schema import Recipe
from secondread.study.folds import Folds
from secondread.study.intake import Dataset
from secondread.study.panel import Numbers, Task, fit_panel
from secondread.terminal import Terminal

_WORKING_MEMORY = 4 << 30  # fewer panels are fitted at once if they would need more than this together
_SMALL_TABLE = 1 << 20  # values; fitting to fewer is mostly Python, which threads cannot share out
_WORTH_PROCESSES = 40  # jobs


class Fit(NamedTuple):
    """One fold's model. Repeat and fold count from 1; 0 marks the model fitted on all cases."""

    repeat: int
    fold: int
    split: Split
    rule: Rule
    ballots: list[Ballots]
    """Of each phase, for the test cases."""
    choices: list[list[dict[str, Any]]]
    """Of each phase and panel."""
    selected: np.ndarray
    """How many of its panels kept each feature."""
    panels: list[list[Panel]] | None
    """Only of the model that is saved."""


class _Job(NamedTuple):
    task: Task
    test: np.ndarray
    saved: bool
    size: float


class _Done(NamedTuple):
    inner_cases: np.ndarray
    inner_ballots: Ballots
    ballots: Ballots
    choices: dict[str, Any]
    columns: np.ndarray
    panel: Panel | None


def fit_study(data: Dataset, folds: Folds, recipe: Recipe, jobs: int, terminal: Terminal) -> list[Fit]:
    decision, numbers = recipe.decision, Numbers(data.table, data.labels)
    splits = {(r, f): split for r, repeat in enumerate(folds.repeats, 1) for f, split in enumerate(repeat, 1)}
    if not folds.given:
        splits = {(0, 0): Split(np.arange(len(data.cases)), np.arange(0))} | splits
    phases = plan(len(data.classes), decision.cascade)
    panels = [[name] for name in decision.voters] if decision.vote == "pairs" else [list(decision.voters)]

    def rows(split: Split, outcomes: Outcomes) -> int:
        return len(data.table) * int((outcome_of(data.labels[split.train], outcomes) >= 0).sum())

    def work() -> Iterator[_Job]:
        for place, split in splits.items():
            seed = [recipe.validation.seed, *place]
            inner = inner_folds(
                data.labels[split.train],
                data.patients[split.train],
                recipe.validation.inner_folds,
                np.random.default_rng([*seed, 1]),
            )
            for phase, outcomes in enumerate(phases):
                for number, voters in enumerate(panels):
                    task = Task(outcomes, voters, split.train, inner, [*seed, phase, number, 1])
                    yield _Job(task, split.test, folds.given or place == (0, 0), size(split, outcomes))

    count = len(splits) * len(phases) * len(panels)
    small = data.table.size < _SMALL_TABLE

    def size(split: Split, outcomes: Outcomes) -> float:
        return 1.0 if small else rows(split, outcomes) ** 1.5

    most = max(rows(split, phases[0]) for split in splits.values())
    memory = 12 * most * data.table.shape[2] + 40 * min(most, decision.max_basis) ** 2
    at_once = max(1, min(jobs, count, _WORKING_MEMORY // memory))
    apart = small and at_once > 1 and (count >= _WORTH_PROCESSES or decision.vote == "pairs")
    total = len(panels) * sum(size(split, outcomes) for split in splits.values() for outcomes in phases)
    fits = []
    with steady(), terminal.progress("Fitting", total) as advance:
        run = partial(_run, numbers, recipe, jobs // at_once, None if apart else advance)
        finished = each(run, work(), at_once, apart)
        for place, split in splits.items():
            by_phase: list[list[_Done]] = [[] for _ in phases]
            for number, done in enumerate(islice(finished, len(phases) * len(panels))):
                by_phase[number // len(panels)].append(done)
                advance(apart)
            inner_ballots = [{k: v for done in phase for k, v in done.inner_ballots.items()} for phase in by_phase]
            rule = choose_rule(phases, inner_ballots, data.labels[by_phase[0][0].inner_cases], decision)
            fits.append(_gather(place, split, rule, by_phase, data.table.shape[2]))
        assert next(finished, None) is None
    return fits


def _run(numbers: Numbers, recipe: Recipe, jobs: int, advance: Progress | None, job: _Job) -> _Done:
    """Without `advance`, this is in a process of its own."""

    def progress(share: float) -> None:
        if advance:
            advance(share * job.size)

    with nullcontext() if advance else steady():
        panel, inner_ballots, choices = fit_panel(numbers, job.task, recipe, jobs, progress)
        ballots = panel.ballots(numbers.table[0], job.test) if len(job.test) else {}
    inner_cases = job.task.train[np.concatenate([split.test for split in job.task.inner])]
    return _Done(inner_cases, inner_ballots, ballots, choices, panel.scaler.columns, panel if job.saved else None)


def _gather(place: tuple[int, int], split: Split, rule: Rule, by_phase: list[list[_Done]], width: int) -> Fit:
    ballots = [{name: verdict for done in phase for name, verdict in done.ballots.items()} for phase in by_phase]
    selected = np.bincount(np.concatenate([done.columns for phase in by_phase for done in phase]), minlength=width)
    panels = [
        [done.panel for done in phase if done.panel and not set(voting).isdisjoint(done.inner_ballots)]
        for phase, voting in zip(by_phase, rule.voting, strict=True)
    ]
    choices = [[done.choices for done in phase] for phase in by_phase]
    return Fit(*place, split, rule, ballots, choices, selected, panels if panels[0] else None)
