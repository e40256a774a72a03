"""Named columns of a sheet, as features or as subgroups."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from secondread.cohort.case import Case, Cohort, spelling
from secondread.cohort.numbers import MISSING, NumberReader, read_number
from secondread.errors import InputError, counted, listed

MAX_LEVELS = 100
FEW_LEVELS = 12  # a column of numbers with no more values than this may hold codes
FAMILY = "clinical"
_PATIENTS_A_LEVEL = 3  # on average; with fewer, the words may be names
_GAPS = MISSING - {"none"}  # which among words is an answer
_WORDLIKE = set(filter(str.isalpha, _GAPS))
_SAME = {"male": "m", "female": "f", "y": "yes", "n": "no"}
_YEARS = re.compile(r"(?<=\d)\s*(y|yrs?|years?)$", re.I)
_BOUND = re.compile(r"^[<>=\u2264\u2265]+|(?<=\d)\+$")


class Groups(NamedTuple):
    names: list[str]
    codes: np.ndarray
    """For each case, a place in `names`; -1 for a gap."""


@dataclass(frozen=True)
class Clinical:
    levels: dict[str, list[str]]
    """For each column, its categories; none if it holds numbers."""

    @classmethod
    def of(cls, cases: list[Case], columns: list[str]) -> Self:
        """From the cases that are not set aside for testing."""
        cases = [case for case in cases if case.part != "test"]
        patients, levels = len({spelling(case.patient) or place for place, case in enumerate(cases)}), {}
        for column in columns:
            cells = _cells(cases, column)
            if not (names := categories(cells).names):
                raise InputError(f"The clinical column '{column}' is empty. Fill it in, or leave it out of --clinical.")
            levels[column] = [] if _numeric(cells) else sorted(map(_word, names))
            if len(levels[column]) > max(2, min(MAX_LEVELS, patients / _PATIENTS_A_LEVEL)):
                raise InputError(
                    f"The clinical column '{column}' holds {len(names)} different words for "
                    f"{counted(patients, 'patient')}, such as {listed(names, 3)}. Give numbers, or up to {MAX_LEVELS} "
                    f"categories with {_PATIENTS_A_LEVEL} patients each, and no names or ids."
                )
        return cls(levels)

    def names(self) -> list[str]:
        return [name for column in self.levels for name in self.names_of(column)]

    def names_of(self, column: str) -> list[str]:
        return [f"{FAMILY}_{column}={level}" for level in self.levels[column]] or [f"{FAMILY}_{column}"]

    def screen(self, cohort: Cohort) -> None:
        """Moves each case with a cell that cannot be read to the cohort's faults.

        Where a category occurs only once in training, further rare ones are to be expected among the test cases. Such
        a case is kept, and has none of the known categories.
        """
        open_ended = set()
        for column, levels in self.levels.items():
            tested = [case.facts[column] for case in cohort.cases if case.part == "test"]
            if levels and (unseen := sum(not _readable(cell, levels) for cell in tested)):
                trained = Counter(_word(case.facts[column]) for case in cohort.cases if case.part != "test")
                if any(trained[level] == 1 for level in levels):
                    open_ended.add(column)
                    cohort.notes.append(
                        f"'{column}' has a category that training lacks in {counted(unseen, 'test case')}."
                    )

        def problem(case: Case) -> str:
            for column, levels in self.levels.items():
                if column not in open_ended and not _readable(cell := case.facts[column], levels):
                    wanted = f"none of {listed(levels, 20)}" if levels else "not a number"
                    return f"'{cell}' in column '{column}' is {wanted}. Correct it, or leave the cell empty."
            return ""

        cohort.reject(problem)

    def beside(self, table: np.ndarray, cases: list[Case]) -> np.ndarray:
        """The table, whose last two axes are cases and features, with these columns after its own.

        A category is a column of 0 and 1. A gap is NaN.
        """
        if not self.levels:
            return table
        parts = []
        for column, levels in self.levels.items():
            cells = _cells(cases, column)
            members = np.array([[np.nan if _is_gap(c) else _word(c) == level for level in levels] for c in cells])
            parts.append(members if levels else _numbers(cells, column)[:, None])
        values = np.hstack(parts).astype(table.dtype)
        return np.concatenate([table, np.broadcast_to(values, (*table.shape[:-1], values.shape[1]))], axis=-1)


def categories(cells: list[str]) -> Groups:
    """Each in its commonest spelling, the commonest first."""
    names: dict[str, str] = {}
    for cell, _ in Counter(cell for cell in cells if not _is_gap(cell)).most_common():
        names.setdefault(_word(cell), cell)
    codes = {name: code for code, name in enumerate(names)}
    found = {cell: -1 if _is_gap(cell) else codes[_word(cell)] for cell in set(cells)}
    return Groups(list(names.values()), np.array([found[cell] for cell in cells], int))


def as_numbers(cells: list[str]) -> np.ndarray:
    """Returns a column of any kind for a control model: its numbers, or a column for each of its commonest words.

    What cannot be read is missing.
    """
    if _numeric(cells):
        return np.array([[read_number(_YEARS.sub("", _BOUND.sub("", c)).replace(",", "."), ".")] for c in cells], float)
    names, codes = categories(cells)
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(min(len(names), MAX_LEVELS)))


def about_gaps(cases: list[Case], named: list[str]) -> list[str]:
    """Among words, `NA` may also be one of them, such as North America."""
    columns = {name: _cells(cases, name) for name in named}
    columns.setdefault("site", [case.origin.get("site", "") for case in cases])
    notes = []
    for name, cells in columns.items():
        if (gaps := [cell for cell in cells if cell.casefold() in _WORDLIKE]) and not _numeric(cells):
            notes.append(
                f"'{gaps[0]}' is read as an unknown {name}, in {counted(len(gaps), 'case')}. "
                "If it stands for a real value, write that out."
            )
    return notes


def subgroups(cases: list[Case], column: str) -> Groups:
    """As `categories`. Numbers with many values, such as ages, are cut into thirds, where `>89` can count as 89."""
    groups, cells = categories(_cells(cases, column)), [_BOUND.sub("", cell) for cell in _cells(cases, column)]
    if len(groups.names) <= FEW_LEVELS / 2 or not _numeric(cells):
        return groups
    values = _numbers(cells, column)
    thirds = np.digitize(values, np.nanquantile(values, [1 / 3, 2 / 3]), right=True)
    spans = [values[(thirds == third) & ~np.isnan(values)] for third in range(3)]
    names = [f"{span.min():g} to {span.max():g}" if len(span) else "" for span in spans]
    return Groups(names, np.where(np.isnan(values), -1, thirds))


def _cells(cases: list[Case], column: str) -> list[str]:
    return [case.facts[column] for case in cases]


def _word(cell: str) -> str:
    return _SAME.get(word := spelling(cell), word)


def _is_gap(cell: str) -> bool:
    return cell.strip().casefold() in _GAPS


def _readable(cell: str, levels: list[str]) -> bool:
    if levels:
        return _is_gap(cell) or _word(cell) in levels
    readings = (read_number(_YEARS.sub("", cell), mark) for mark in ".,")
    return any(value is not None and not abs(value) > 1e30 for value in readings)


def _numeric(cells: list[str]) -> bool:
    """By most of its cells, so that a slip is named and does not turn numbers into categories."""
    given = [cell for cell in cells if cell.strip().casefold() not in MISSING]
    numbers = sum(_readable(cell, []) and _word(cell) not in ("yes", "no") for cell in given)
    return numbers > 0.8 * len(given)


def _numbers(cells: list[str], column: str) -> np.ndarray:
    reader = NumberReader([column])
    for cell in cells:
        reader.add([_YEARS.sub("", cell)])
    return reader.table(list(range(2, len(cells) + 2)))[:, 0]
