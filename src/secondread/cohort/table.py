"""Which columns of a feature table are features, and their values."""

import re
from collections import Counter
from itertools import compress

import numpy as np

from secondread.cohort.case import CohortOptions, spelling
from secondread.cohort.columns import ROLE_OF, find, is_radiomic, key
from secondread.cohort.follow_up import holds_dates, is_follow_up
from secondread.cohort.numbers import NumberReader
from secondread.cohort.sheet import Sheet
from secondread.errors import InputError, counted, listed
from secondread.output import from_text

MAX_VALUE = 1e100
_ROW_NUMBER = re.compile(r"|unnamed\d*|index|idx|row(num|number|id)?|level0|n[or]|num|number|serial")
_NUMBERED = re.compile(
    r"(case|pat|patient|pt|subj|subject|study|exam|scan|record|series|sample)(id|n[or]|num|number)|s[lr]?no"
)
_IDENTIFIER = re.compile(r"(^|[\W_])(id|uid|uuid|mrn|accession)([\W_]|$)|(?-i:[a-z](U?ID|Id)$)|^accession|^fold$", re.I)
# PyRadiomics' inverse difference is "glcm_Id".
_TEXTURE = re.compile(r"glcm", re.I)
_FOLLOW_UP = "follow-up, outcomes or dates, unless --include names them"


class FeatureColumns:
    """Collects a table's features. `wanted` names a model's columns; without it they are chosen here."""

    def __init__(self, sheet: Sheet, roles: dict[str, int], options: CohortOptions, wanted: list[str] | None) -> None:
        header, self._sheet = [from_text(heading) for heading in sheet.header], sheet
        self._choosing, self._has_clinical = wanted is None, bool(options.clinical)
        self._included = {header[place] for name in options.include for place in find(header, name)}
        self._left_out: dict[str, list[str]] = {}
        self._places = self._choose(header, roles, options) if wanted is None else _locate(header, wanted)
        self._names = [header[i] for i in self._places] if wanted is None else wanted
        typed = [(name, i) for name, i in zip(self._names, self._places, strict=True) if i not in sheet.numbers]
        self._typed, self._numbers = [place for _, place in typed], NumberReader([name for name, _ in typed])

    def _choose(self, header: list[str], roles: dict[str, int], options: CohortOptions) -> list[int]:
        excluded = {place for name in options.exclude for place in find(header, name)}
        clinical = {place for name in options.clinical for place in find(header, name)}
        places = []
        for place, heading in enumerate(header):
            if place in clinical:
                continue
            if place in excluded:
                self._leave_out("excluded", heading)
            elif heading in self._included:
                places.append(place)
            elif place in roles.values() or key(heading) in ROLE_OF.keys() - {"y"}:
                self._leave_out("role columns", heading)
            elif heading.lower().startswith("diagnostics_"):
                self._leave_out("diagnostics", heading)
            elif _ROW_NUMBER.fullmatch(key(heading)):
                self._leave_out("row numbers", heading)
            elif _NUMBERED.fullmatch(key(heading)) or (_IDENTIFIER.search(heading) and not _TEXTURE.search(heading)):
                self._leave_out("identifiers", heading)
            elif is_follow_up(heading, header):
                self._leave_out(_FOLLOW_UP, heading)
            else:
                places.append(place)
        if twice := [name for name, count in Counter(header[i] for i in places).items() if count > 1]:
            raise InputError(f"More than one column is headed {listed(twice)}. Give each its own name.")
        return places

    def _leave_out(self, reason: str, heading: str) -> None:
        self._left_out.setdefault(reason, []).append(heading)

    def add(self, cells: list[str]) -> None:
        if self._typed:
            self._numbers.add([cells[i] for i in self._typed])

    def _table(self, lines: list[int]) -> np.ndarray:
        if not self._places:
            return np.empty((len(lines), 0))
        typed = self._numbers.table(lines)
        if len(self._typed) == len(self._places):
            return typed
        rows, columns = np.subtract(lines, 2), dict(zip(self._typed, typed.T, strict=True))
        return np.array([columns[i] if i in columns else self._sheet.numbers[i][rows] for i in self._places], float).T

    def finish(self, lines: list[int]) -> tuple[list[str], np.ndarray, dict[int, str], list[str]]:
        """The names, the values, what is wrong with any row, and notes."""
        table = self._table(lines)
        kept, problems = np.ones(len(self._names), bool), {}
        known = (~np.isnan(table)).sum(axis=0)
        counting = _counts_rows(table)
        for column, name in enumerate(self._names):
            words = self._numbers.words.get(name, {})
            if name in self._included and not known[column]:
                raise InputError(f"--include names '{name}', which holds no numbers. Give categories with --clinical.")
            if self._choosing and name not in self._included:
                if known[column] <= len(words) or counting[column]:
                    self._leave_out("row numbers" if counting[column] else "text" if words else "empty", name)
                    kept[column] = False
                    continue
                if not abs(table[0, column]) < 1900 and not is_radiomic(name) and holds_dates(table[:, column]):
                    self._leave_out(_FOLLOW_UP, name)
                    kept[column] = False
                    continue
            for row, word in words.items():
                problems[row] = f"'{word}' in column '{name}' is not a number. Correct it, or leave the cell empty."
        names, table = list(compress(self._names, kept)), np.ascontiguousarray(table if kept.all() else table[:, kept])
        notes = [f"Left out of the features ({why}): {listed(left, 12)}." for why, left in self._left_out.items()]
        if not names and not self._has_clinical:
            cause = "The sheet has neither an image column nor numeric features."
            raise InputError(" ".join([cause, "Name the images with --image, or columns with --clinical.", *notes]))
        for row, column in np.argwhere((table > MAX_VALUE) | (table < -MAX_VALUE)):
            problems[row] = f"Column '{names[column]}' is infinite or over 1e100. Correct it, or leave the cell empty."
        for row in np.flatnonzero(np.isnan(table).all(axis=1) & bool(names)).tolist():
            problems.setdefault(row, "Every feature is empty. Fill them in, or remove the row.")
        if gaps := int(np.delete(np.isnan(table).sum(axis=1), list(problems)).sum()):
            notes.append(
                f"The table lacks {counted(gaps, 'value')}. Each takes its column's mean over the training rows."
            )
        return names, table, problems, notes


def _counts_rows(table: np.ndarray) -> np.ndarray:
    """Which columns are serial numbers: n successive whole numbers in any order, or ones that only ever rise
    or fall. In a sheet sorted by class they would give the label away."""
    serial = (table[0] == np.floor(table[0])) & np.isfinite(table).all(axis=0) & (len(table) > 5)
    for place in np.flatnonzero(serial):
        steps = np.diff(column := table[:, place])
        steady = len(table) >= 10 and ((steps > 0).all() or (steps < 0).all())
        serial[place] = (column == np.floor(column)).all() and (steady or (np.diff(np.sort(column)) == 1).all())
    return serial


def _locate(header: list[str], wanted: list[str]) -> list[int]:
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for place, heading in enumerate(header):
        exact.setdefault(heading, []).append(place)
        loose.setdefault(spelling(heading), []).append(place)
    places = [exact.get(name) or loose.get(spelling(name), []) for name in wanted]
    if lacking := [name for name, found in zip(wanted, places, strict=True) if len(found) != 1]:
        raise InputError(f"The model needs exactly one column for each of {listed(lacking)}. Add or rename them.")
    return [found[0] for found in places]
