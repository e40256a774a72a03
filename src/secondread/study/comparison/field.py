"""One cohort of a comparison: its numbers under each recipe, and the folds that all entries share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from secondread.cohort.patients import group_cases
from secondread.cohort.reading import Source
from secondread.errors import InputError, listed
from secondread.features.sets import AUTO, EMBEDDING
from secondread.recipes.loading import load_recipe
from secondread.recipes.schema import Recipe
from secondread.study.comparison.entries import Entry
from secondread.study.comparison.outcomes import Outcome, outcome
from secondread.study.dataset import Dataset
from secondread.study.fitting import fit_folds
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.study.planning import planned
from secondread.study.requirements import require_order
from secondread.study.summary import describe_cohort, list_irregularities, tell
from secondread.terminal import Terminal

_TUNING_EFFORT = 1000  # of the first entry to need a network, against one that only selects and fits


class Field:
    def __init__(
        self, name: str, source: Source, test: Source | None, first: Recipe, jobs: int, terminal: Terminal
    ) -> None:
        self.name, self._source, self._test, self._jobs, self._terminal = name, source, test, jobs, terminal
        self._datasets: dict[str, Dataset] = {}
        terminal.say(f"Cohort {name}")
        with self._named():
            self.data = self.dataset(first)
            tell(self.data, terminal)
        self.names = self.data.names

    def cut(self, recipes: list[Recipe]) -> None:
        """Cuts the folds that all these recipes share. Cases that any of them finds to be copies stay together."""
        with self._named():
            duplicates = sorted({pair for recipe in recipes for pair in self.dataset(recipe).duplicates})
            patients = group_cases(self.data.cases, duplicates)
            self._datasets = {
                key: replace(data, patients=patients, duplicates=duplicates) for key, data in self._datasets.items()
            }
            self.data = next(iter(self._datasets.values()))
            # A recipe that harmonises asks more of the cohort, and the folds are the same for all.
            self.folds = cut_folds(self.data, max(recipes, key=lambda one: one.cohort.harmonise), repeat_given=True)
        self._terminal.notes(self.folds.notes)

    def with_voters(self, recipe: Recipe) -> Recipe:
        """Returns the recipe with the voters that it would be given on this cohort."""
        with self._named():
            return load_recipe(recipe, decision=planned(recipe, self.dataset(recipe))[0].decision.model_dump())

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"In the cohort '{self.name}': {error}") from None

    def require(self, parts: list[dict[str, list[str]]]) -> None:
        """That it has features of these families and modalities."""
        with self._named():
            for part in parts:
                self.names.columns(part.get("families", []), part.get("modalities", []))

    def dataset(self, recipe: Recipe) -> Dataset:
        """Read once for each way of describing the cases."""
        first = next(iter(self._datasets.values()), None)
        key = recipe.cohort.model_dump_json(include={"clinical", "include", "exclude"})
        if first and not first.features and "head" not in recipe.decision.voters:
            key = next((known for known in self._datasets if known.startswith(key)), key)  # a table is as it is
        else:
            key += recipe.model_dump_json(include={"image", "augmentation", "features"})
            if {EMBEDDING, AUTO} & {*recipe.features.sets}:  # all backbones are fine-tuned on the same pictures
                key += recipe.network.model_dump_json(exclude={"backbone", "weights"} if recipe.fine_tunes() else None)
        if key not in self._datasets:
            data = take_in(open_cohort(self._source, recipe, None)[0], self._test, recipe, self._jobs, self._terminal)
            if first and (odd := {case.name for case in data.cases} ^ {case.name for case in first.cases}):
                raise InputError(f"Only some entries can use {listed(sorted(odd))}. Remove them from the cohort.")
            self._datasets[key] = data
        require_order(self._datasets[key].order, recipe)
        return self._datasets[key]

    def describe(self) -> dict[str, Any]:
        validation = {"given_split": self.folds.given, "folds": len(self.folds.repeats[0])}
        return {"name": self.name, **describe_cohort(self.data, self.folds), **validation} | list_irregularities(
            self.data, self.folds.notes
        )

    def play(self, entries: list[Entry], advance: Callable[[float], None], out: Path) -> list[Outcome]:
        """`advance` is given 1 in all. Fine-tuning goes first, so that the expected time is right early."""
        fitted = [(recipe, list(sharing)) for recipe, sharing in groupby(entries, lambda entry: entry.recipe)]
        tunings = [(r.network, r.image, r.selection.modalities) if r.fine_tunes() else None for r, _ in fitted]
        efforts = [_TUNING_EFFORT if one and one not in tunings[:place] else 1 for place, one in enumerate(tunings)]
        outcomes: dict[str, Outcome] = {}
        for (recipe, sharing), effort in sorted(zip(fitted, efforts, strict=True), key=lambda pair: -pair[1]):
            data = self.dataset(recipe).narrowed(recipe.selection)
            recipe = planned(recipe, data)[0]
            fits = fit_folds(
                data, self.folds, recipe, self._jobs, partial(_scaled, advance, effort / sum(efforts)), False, out=out
            )
            outcomes |= {entry.name: outcome(self.name, entry, data, self.folds, fits) for entry in sharing}
        return [outcomes[entry.name] for entry in entries]


def _scaled(advance: Callable[[float], None], weight: float, share: float) -> None:
    advance(weight * share)
