"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secondread.errors import InputError

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "none", "missing"}
MISSING |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?"}
_BATCH = 1 << 16  # cells
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?") for mark, other in (".,", ",.")}
_SPACED = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


@lru_cache(maxsize=256)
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

    def __init__(self, header: list[str]) -> None:
        self._header, self._count = header, 0
        self._waiting: list[str] = []
        self._parts: list[np.ndarray] = []
        self._marks: set[str] = set()
        self._undecided: list[tuple[int, str]] = []
        self.words: dict[str, dict[int, str]] = {}
        """The cells that are not numbers, by heading and row. Complete once `table` has been called."""

    def add(self, cells: list[str]) -> None:
        self._waiting += cells
        if len(self._waiting) >= min(self._count, _BATCH):  # few at first, as the mark is not yet known
            self._convert()

    def _convert(self) -> None:
        """Arrow takes the plainly written numbers, which are nearly all."""
        cells, mark = pa.array(self._waiting, pa.string()), min(self._marks) if len(self._marks) == 1 else ""
        plain = pc.match_substring_regex(cells, rf"^-?\d+([{mark}]\d+)?([eE][+-]?\d+)?$" if mark else r"^-?\d+$")
        numbers = pc.if_else(plain, pc.replace_substring(cells, ",", ".") if mark == "," else cells, None)
        values = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        others = pc.indices_nonzero(pc.invert(plain)).to_pylist()
        if mark and not self._undecided:  # one doubtful cell is kept, in case the other mark turns up too
            others += pc.indices_nonzero(pc.match_substring_regex(cells, rf"^-?[1-9]\d?\d?[{mark}]\d\d\d$"))[
                :1
            ].tolist()
        for place in others:
            values[place] = self._read(self._waiting[place], self._count + place)
        self._parts.append(values)
        self._count, self._waiting = self._count + len(values), []

    def _read(self, cell: str, place: int) -> float:
        point = read_number(cell, ".")
        comma = read_number(cell, ",") if "," in cell or "." in cell else point
        if point is None and comma is None:
            row, column = divmod(place, len(self._header))
            self.words.setdefault(self._header[column], {})[row] = cell.strip()
        elif point is None or comma is None:
            self._marks.add("." if comma is None else ",")
            return point if point is not None else comma if comma is not None else math.nan
        elif point == comma or math.isnan(point):
            return point
        else:
            self._undecided.append((place, cell))
        return math.nan

    def table(self, lines: list[int]) -> np.ndarray:
        self._convert()
        values, self._parts = np.concatenate(self._parts), []
        marks = self._marks or ({"."} if not any("," in cell for _, cell in self._undecided) else set())
        for place, cell in self._undecided:
            if len(marks) != 1:
                row, column = divmod(place, len(self._header))
                raise InputError(
                    f"Row {lines[row]}, column '{self._header[column]}': '{cell}' could be a decimal or thousands. "
                    "Save the sheet with one decimal mark and no thousands separators."
                )
            values[place] = read_number(cell, min(marks))
        return values.reshape(len(lines), len(self._header))
