"""Named columns of a sheet, as features or as subgroups."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from secondread.cohort.case import Case, spelling
from secondread.cohort.numbers import MISSING, NumberReader, read_number
from secondread.errors import InputError, listed

MAX_LEVELS = 12
FAMILY = "clinical"
_GAPS = MISSING - {"none"}  # which among words is an answer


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
        levels = {}
        for column in columns:
            cells = [case.facts.get(column, "") for case in cases]
            if not (names := categories(cells)[0]):
                raise InputError(f"The clinical column '{column}' is empty. Fill it in, or leave it out of --clinical.")
            levels[column] = [] if _numeric(cells) else sorted(map(spelling, names))
            if len(levels[column]) > min(MAX_LEVELS, len(cases) / 3):
                raise InputError(
                    f"The clinical column '{column}' holds {len(names)} different words, such as {listed(names, 3)}. "
                    f"Give numbers or up to {MAX_LEVELS} categories, and no names or ids."
                )
        return cls(levels)

    def names(self) -> list[str]:
        return [
            f"{FAMILY}_{column}{level and '='}{level}" for column, of in self.levels.items() for level in of or [""]
        ]

    def beside(self, table: np.ndarray, cases: list[Case]) -> np.ndarray:
        """The table, whose last two axes are cases and features, with these columns after its own."""
        if not self.levels:
            return table
        values = self._encode(cases).astype(table.dtype)
        return np.concatenate([table, np.broadcast_to(values, (*table.shape[:-1], values.shape[1]))], axis=-1)

    def _encode(self, cases: list[Case]) -> np.ndarray:
        """A category is a column of 0 and 1. A gap is NaN."""
        parts = []
        for column, levels in self.levels.items():
            cells = [case.facts.get(column, "") for case in cases]
            if not levels:
                parts.append(_numbers(cells, column, cases)[:, None])
                continue
            words, gaps = np.array(list(map(spelling, cells))), np.array(list(map(_is_gap, cells)))
            if (strange := ~gaps & ~np.isin(words, levels)).any():
                row = strange.argmax()
                raise InputError(
                    f"{cases[row].name}: '{cells[row]}' in column '{column}' is none of {listed(levels, MAX_LEVELS)}. "
                    "Correct it, or leave the cell empty."
                )
            parts.append(np.where(gaps[:, None], np.nan, words[:, None] == np.array(levels)))
        return np.hstack(parts)


def categories(cells: list[str]) -> Groups:
    """Each in its commonest spelling, the commonest first."""
    names: dict[str, str] = {}
    for cell, _ in Counter(cell for cell in cells if not _is_gap(cell)).most_common():
        names.setdefault(spelling(cell), cell)
    codes = {name: code for code, name in enumerate(names)}
    found = {cell: -1 if _is_gap(cell) else codes[spelling(cell)] for cell in set(cells)}
    return Groups(list(names.values()), np.array([found[cell] for cell in cells], int))


def subgroups(cases: list[Case], column: str) -> Groups:
    """As `categories`. Numbers with many values, such as ages, are cut into thirds."""
    cells = [case.facts.get(column, "") for case in cases]
    names, codes = categories(cells)
    if len(names) <= MAX_LEVELS / 2 or not _numeric(cells):
        return Groups(names, codes)
    values = _numbers(cells, column, cases)
    thirds = np.digitize(values, np.nanquantile(values, [1 / 3, 2 / 3]), right=True)
    spans = [values[(thirds == third) & ~np.isnan(values)] for third in range(3)]
    names = [f"{span.min():g} to {span.max():g}" if len(span) else "" for span in spans]
    return Groups(names, np.where(np.isnan(values), -1, thirds))


def _is_gap(cell: str) -> bool:
    return cell.strip().casefold() in _GAPS


def _numeric(cells: list[str]) -> bool:
    """By most of its cells, so that one slip is named and does not turn numbers into categories."""
    given = [cell for cell in cells if cell.strip().casefold() not in MISSING]
    return sum(any(read_number(cell, mark) is not None for mark in ".,") for cell in given) > 0.8 * len(given)


def _numbers(cells: list[str], column: str, cases: list[Case]) -> np.ndarray:
    reader = NumberReader()
    for cell in cells:
        reader.add([cell])
    values = reader.table([column], list(range(2, len(cells) + 2)))[:, 0]
    for row in [*reader.words.get(0, {}), *np.flatnonzero(np.abs(values) > 1e30)]:
        raise InputError(
            f"{cases[row].name}: '{cells[row]}' in column '{column}' is not a number. Correct it, or leave it empty."
        )
    return values
