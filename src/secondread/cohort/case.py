"""Cases, cohorts, and the options for reading them."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import field_validator

from secondread.errors import BadCasesError, Fault, InputError
from secondread.imaging.scan import Scan
from secondread.settings import Settings

MAX_CASES = 200_000
Part = Literal["train", "test"]
Purpose = Literal["train", "test", "predict"]
"""Why a cohort is read. Only prediction does without labels, and only training heeds a split."""
Usable = Literal["any", "masked", "none"]
"""Which volumes the reader of a cohort can use."""
PARTS: dict[str, Part] = {
    **dict.fromkeys(["train", "training", "val", "valid", "validation", "dev"], "train"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}


@dataclass(frozen=True)
class Case:
    """An empty label or patient is an unknown one."""

    name: str
    scans: tuple[Scan, ...] = ()
    label: str = ""
    patient: str = ""
    part: Part | None = None
    facts: dict[str, str] = field(default_factory=dict, compare=False)
    """Its cells in the clinical and subgroup columns, by the names that the user gave."""
    origin: dict[str, str] = field(default_factory=dict, compare=False)
    """What is known of its `site`, `view`, `scanner` and file `format`, and of the patient's `age` and `sex`."""

    @property
    def file(self) -> Path | None:
        """The first of its files, for messages."""
        return next((scan.image or scan.fa for scan in self.scans), None)


@dataclass
class Cohort:
    """The usable cases. The rest are in `faults`."""

    cases: list[Case] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    table: np.ndarray | None = None
    """A feature table's values, a row per case."""
    feature_names: list[str] = field(default_factory=list)
    phantom: bool = False
    named_by_id: bool = False
    """Whether the names come from an id column, with nothing else to tell the patients."""
    roles: dict[str, str] = field(default_factory=dict)
    """The heading of each of a sheet's columns that has a role, such as `label`."""
    stray_masks: list[str] = field(default_factory=list)
    """Those in its folder that belong to no image."""
    series_chosen: bool = False
    """Whether --series had anything to choose from."""

    def require_series_chosen(self, series: str) -> None:
        if series and not self.series_chosen:
            raise InputError("--series chooses among the scans in a folder, and there is none. Give it with --images.")

    def holds_volumes(self) -> bool:
        return any(scan.is_volume() for case in self.cases[:20] for scan in case.scans)

    def keep(self, kept: list[int]) -> None:
        self.cases = [self.cases[i] for i in kept]
        if self.table is not None and len(kept) < len(self.table):
            self.table = self.table[kept]

    def reject(self, problem_of: Callable[[Case], str | Literal[False]]) -> None:
        """Moves each case that has a problem to the faults."""
        problems = [problem_of(case) for case in self.cases]
        self.faults += [Fault(c.name, c.file, p) for c, p in zip(self.cases, problems, strict=True) if p]
        self.keep([place for place, problem in enumerate(problems) if not problem])

    def settle_faults(self, skip_bad: bool) -> None:
        """Refuses a cohort with faults, unless asked to go on without those cases."""
        if self.faults and not (skip_bad and self.cases):
            raise BadCasesError(self.faults, skippable=bool(self.cases))


class CohortOptions(Settings):
    """The `[cohort]` section of a recipe. An empty column name means that it is found by its heading."""

    classes: list[str] = []
    images: str = ""
    """The folder in which a sheet's file names or ids are looked up."""
    series: str = ""
    image: str = ""
    mask: str = ""
    label: str = ""
    patient: str = ""
    case: str = ""
    split: str = ""
    site: str = ""
    clinical: list[str] = []
    subgroups: list[str] = []
    harmonise: bool = False
    patient_pattern: str = ""
    include: list[str] = []
    exclude: list[str] = []
    skip_bad: bool = False

    @field_validator("classes", "clinical", "subgroups", "include", "exclude", mode="before")
    @classmethod
    def _names(cls, names: object) -> object:
        if isinstance(names, str):
            names = [name for name in names.split(",") if name.strip()]
        return [str(name).strip() for name in names] if isinstance(names, Iterable) else names

    @field_validator("images", mode="before")
    @classmethod
    def _path(cls, folder: object) -> object:
        return os.fspath(folder) if isinstance(folder, os.PathLike) else folder

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from None
        return pattern


class Needs(NamedTuple):
    """What the features ask of the cohort that is read for them."""

    usable: Usable = "any"
    region: str = ""
    """As --mask-name gives it."""


def spelling(text: str) -> str:
    """Equal for ways of typing one label or id: letter case, spacing, underscores, a full stop, and 1.0 for 1."""
    text = " ".join(re.sub("[_\0]", " ", unicodedata.normalize("NFKC", text).casefold()).split()).rstrip(".")
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)
