"""The numbers that a study works on."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from secondread import __version__
from secondread.cohort.case import Case
from secondread.cohort.classes import Classes
from secondread.cohort.clinical import Clinical, Groups, categories
from secondread.cohort.duplicates import Pair
from secondread.deep.pictures import Pictures
from secondread.deep.runtime import Embedder
from secondread.errors import Fault, InputError, listed
from secondread.features.appearance import Clues
from secondread.features.families import Names
from secondread.features.sets import Features
from secondread.recipes.schema import Recipe, Selection
from secondread.report.sharing import FEWEST_PATIENTS


class Step(TypedDict):
    """Of a plan."""

    choice: str
    reason: str


@dataclass(frozen=True)
class Dataset:
    cases: list[Case]
    order: Classes
    labels: np.ndarray
    patients: np.ndarray
    """A code for each case. Copies of one image count as one patient."""
    table: np.ndarray
    """[version, case, feature]. Version 0 is the case itself, and the rest are its augmented copies."""
    features: Features | None
    """None for a feature table."""
    feature_names: list[str]
    modalities: list[str]
    """Of volumes."""
    duplicates: list[Pair]
    skipped: list[Fault]
    notes: list[str]
    phantom: bool
    overlays: list[tuple[Case, dict[str, bytes]]]
    clinical: Clinical
    clues: Clues
    roles: dict[str, str]
    """The heading of each column that has a role."""
    settled: dict[str, Any]
    """The keys of a recipe's `[cohort]` section that would have the cohort read in the same way again."""
    plan: list[Step] = field(default_factory=list)
    """Why these features, if the recipe left that open."""
    embedder: Embedder | None = None
    """Of a frozen network."""
    pictures: Pictures | None = None
    """To fine-tune on. `table` is then blank, since each training part's network gives its own."""

    @property
    def classes(self) -> list[str]:
        return self.order.names

    @cached_property
    def names(self) -> Names:
        return Names(self.feature_names, self.modalities, self.clinical.names())

    @cached_property
    def sites(self) -> Groups:
        return categories([case.origin.get("site", "") for case in self.cases])

    @cached_property
    def unnameable(self) -> np.ndarray:
        """Whether each feature is a clinical category of so few patients that the report must not name it."""
        categories = {
            name for column, levels in self.clinical.levels.items() if levels for name in self.clinical.names_of(column)
        }
        return np.array(
            [
                name in categories and len(np.unique(self.patients[self.table[0, :, place] == 1])) < FEWEST_PATIENTS
                for place, name in enumerate(self.feature_names)
            ]
        )

    @cached_property
    def digest(self) -> bytes:
        cases = [(case.name, case.patient, case.part, case.origin.get("site")) for case in self.cases]
        content = hashlib.sha256(repr(cases + self.feature_names).encode())
        for array in (self.labels, self.patients, self.table[0]):
            content.update(array.data)
        return content.digest() + (self.pictures.digest() if self.pictures else b"")

    def columns(self, selection: Selection) -> np.ndarray:
        """Those of the selection's families and modalities."""
        if not (selection.families or selection.modalities):
            return np.arange(len(self.feature_names))
        columns = self.names.columns(selection.families, selection.modalities)
        if not len(columns):
            raise InputError(f"No feature of {listed(selection.families)} is of {listed(selection.modalities)}.")
        return columns

    def narrowed(self, selection: Selection) -> "Dataset":
        if len(columns := self.columns(selection)) == len(self.feature_names):
            return self
        return replace(
            self, table=self.table.take(columns, axis=2), feature_names=[self.feature_names[i] for i in columns]
        )


def study_digest(recipe: Recipe, data: Dataset) -> str:
    """Weights count by their content. A frozen network's already show in the features. What changes only the
    report makes no different study."""
    settings = recipe.model_dump_json(exclude={"audit": True, "report": True, "cohort": {"subgroups"}})
    named = f"{__version__} {settings} {data.pictures and recipe.network.origin()}"
    return hashlib.sha256(named.encode() + data.digest).hexdigest()
