"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata

import numpy as np

from secondread.errors import InputError

MISSING = {
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "<na>",
    "null",
    "none",
    "missing",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "?",
}
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?") for mark, other in (".,", ",.")}
_SPACED = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


def read_number(cell: str, mark: str) -> float | None:
    """The value with `mark` as the decimal mark: NaN for a gap, and None for what is not a number."""
    text, other = unicodedata.normalize("NFKC", cell).strip().casefold(), "," if mark == "." else "."
    if text in MISSING:
        return math.nan
    if text in _TRUTH:
        return _TRUTH[text]
    percent = text.endswith("%")
    text = _SPACED.sub("", text.replace("\u2212", "-").removesuffix("%").strip())
    if _GROUPED[mark].fullmatch(text):
        text = text.replace(other, "")
    if other in text or "_" in text:
        return None
    try:
        return float(text.replace(mark, ".")) / (100 if percent else 1)
    except ValueError:
        return None


class NumberReader:
    """Reads a table row by row. A cell such as 1,234 waits until the rest has shown its decimal mark."""

    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []
        self._marks: set[str] = set()
        self._undecided: list[tuple[int, int, str]] = []
        self.words: dict[int, dict[int, str]] = {}
        """The cells that are not numbers, by column and row."""

    def add(self, cells: list[str]) -> None:
        joined = "\0".join(cells)
        if "," not in joined and "_" not in joined and self._marks == {"."}:
            try:
                self._rows.append(np.array([cell or "nan" for cell in cells] if "" in cells else cells, np.float64))
                return
            except ValueError:
                pass
        self._rows.append(np.array([self._read(cell, column) for column, cell in enumerate(cells)], np.float64))

    def _read(self, cell: str, column: int) -> float:
        point = read_number(cell, ".")
        comma = read_number(cell, ",") if "," in cell or "." in cell else point
        if point is None and comma is None:
            self.words.setdefault(column, {})[len(self._rows)] = cell.strip()
        elif point is None or comma is None:
            self._marks.add("." if comma is None else ",")
            return point if point is not None else comma if comma is not None else math.nan
        elif point == comma or math.isnan(point):
            return point
        else:
            self._undecided.append((len(self._rows), column, cell))
        return math.nan

    def table(self, header: list[str], lines: list[int]) -> np.ndarray:
        table = np.array(self._rows).reshape(len(lines), len(header))
        marks = self._marks or ({"."} if not any("," in cell for *_, cell in self._undecided) else set())
        for row, column, cell in self._undecided:
            if len(marks) != 1:
                raise InputError(
                    f"Row {lines[row]}, column '{header[column]}': '{cell}' could be a decimal or thousands. "
                    "Save the sheet with one decimal mark and no thousands separators."
                )
            table[row, column] = read_number(cell, min(marks))
        return table
