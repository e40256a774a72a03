"""Dividing a study into its folds, and each fold into the panels to be fitted."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from secondread.evaluation.splits import Split, hold_out, inner_folds
from secondread.models.cascade import outcome_of, plan
from secondread.models.harmonising import Harmoniser
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.folds import Folds
from secondread.study.panel import Numbers, Task
from secondread.study.sites import harmoniser_of


class Cut(NamedTuple):
    """One fold."""

    place: tuple[int, int]
    split: Split
    inner: list[Split]
    seed: list[int]
    final: bool
    """Whether its model is the study's own."""


class Job(NamedTuple):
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


def cuts_of(data: Dataset, folds: Folds, recipe: Recipe, saving: bool) -> list[Cut]:
    splits = {(r, f): split for r, repeat in enumerate(folds.repeats, 1) for f, split in enumerate(repeat, 1)}
    if saving and not folds.given:
        splits = {(0, 0): Split(np.arange(len(data.cases)), np.arange(0))} | splits
    cuts = []
    for place, split in splits.items():
        rng = np.random.default_rng([*(seed := [recipe.validation.seed, *place]), 1])
        cutting = (data.labels[split.train], data.patients[split.train], recipe.validation.inner_folds, rng)
        inner = [hold_out(*cutting)] if data.pictures else inner_folds(*cutting)
        cuts.append(Cut(place, split, inner, seed, folds.given or place == (0, 0)))
    return cuts


def jobs_of(data: Dataset, cut: Cut, table: np.ndarray, recipe: Recipe, saving: bool) -> Iterator[Job]:
    decision, split = recipe.decision, cut.split
    views = data.names.views(decision.views) if decision.views else {}
    voters = [[name] for name in decision.voters] if decision.vote == "pairs" else [list(decision.voters)]
    harmoniser = harmoniser_of(data, table, split.train) if recipe.cohort.harmonise else None
    for phase, outcomes in enumerate(plan(len(data.classes), decision.cascade)):
        rows = len(table) * int((outcome_of(data.labels[split.train], outcomes) >= 0).sum())
        for number, (names, view) in enumerate(product(voters, views.items() if len(views) > 1 else [None])):
            task = Task(outcomes, names, split.train, cut.inner, [*cut.seed, phase, number, 1], view)
            yield Job(cut.place, phase, split, task, rows, saving and cut.final, harmoniser, data.sites.codes)
