"""A sheet as rows of text under a header, from CSV, TSV, their gzipped forms, a workbook, or Parquet."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from pyarrow import ArrowException
from python_calamine import CalamineError, CalamineWorkbook

from secondread.cohort.columns import ROLE_OF, key
from secondread.errors import InputError, listed
from secondread.text import decode

MAX_SHEET_BYTES = 2 << 30
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".gz", ".parquet", *WORKBOOKS}
_LOOK_AHEAD = 30  # rows searched for the header

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    header_line: int
    _source: Callable[[], Iterable[list[str]]]

    def rows(self) -> Iterator[Row]:
        """Each row with its number. Empty rows, comments and repeats of the header are passed over."""
        width = len(self.header)
        for line, cells in _filled(self._source()):
            if line > self.header_line and (cells[0].strip() != self.header[0] or _heading(cells) != self.header):
                yield line, cells + [""] * (width - len(cells))


def read_sheet(path: Path, named: Iterable[str]) -> Sheet:
    """`named` are headings that the user has given a role."""
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise _too_large()
        if path.suffix.lower() in WORKBOOKS:
            return _from_workbook(path, named)
        if path.suffix.lower() == ".parquet":
            return from_frame(pd.read_parquet(path), named)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = bytearray()
            while chunk := file.read(1 << 24):
                content += chunk
                if len(content) > MAX_SHEET_BYTES:
                    raise _too_large()
    except (OSError, EOFError, zlib.error, CalamineError, zipfile.BadZipFile, ArrowException) as error:
        raise InputError(f"The sheet cannot be read ({error}). Save it again as CSV or XLSX.") from None
    return from_text(decode(content), named)


def from_frame(frame: pd.DataFrame, named: Iterable[str]) -> Sheet:
    return from_text(frame.to_csv(index=any(frame.index.names), sep="\t"), named)


def from_text(text: str, named: Iterable[str]) -> Sheet:
    lines = io.StringIO(text, newline="").readlines()

    def reader(separator: str) -> Callable[[], Iterator[list[str]]]:
        return lambda: csv.reader(lines, delimiter=separator, skipinitialspace=True)

    found = [sheet for separator in ",;\t|" if (sheet := _with_header(reader(separator), named))]
    if not found:
        raise InputError("The sheet is empty, or is not a table. Give a header, then one row per case.")
    return max(found, key=lambda pair: pair[0])[1]


def _from_workbook(path: Path, named: Iterable[str]) -> Sheet:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
                raise _too_large()
    found = {}
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            worksheet = book.get_sheet_by_name(name, load_merged_cells=True)
            cells = worksheet.to_python(skip_empty_area=False)
            # A patient's id or label is often merged down over their rows.
            for (top, column), (bottom, _) in worksheet.merged_cell_ranges or []:
                for row in cells[top + 1 : bottom + 1]:
                    row[column : column + 1] = cells[top][column : column + 1]
            rows = [[str(int(c)) if isinstance(c, float) and c.is_integer() else str(c) for c in row] for row in cells]
            if sheet := _with_header(rows.__iter__, named):
                found[name] = sheet
    if not found:
        raise InputError("The workbook is empty. Give a header, then one row per case.")
    cohorts = [name for name, (merit, _) in found.items() if merit[0]]
    if len(cohorts) > 1:
        raise InputError(f"The worksheets {listed(cohorts)} could each be the cohort. Save the right one on its own.")
    return max(found.values(), key=lambda pair: pair[0])[1]


def _with_header(
    source: Callable[[], Iterable[list[str]]], named: Iterable[str]
) -> tuple[tuple[int, ...], Sheet] | None:
    """The header is the first wide row that names an image or a label, else the first full one.

    Also gives a merit, by which to choose among separators or worksheets.
    """
    try:
        rows = [(line, _heading(cells)) for line, cells in islice(_filled(source()), _LOOK_AHEAD)]
    except InputError:
        return None
    if not rows:
        return None
    wanted = {key(name) for name in named} | {k for k, role in ROLE_OF.items() if role in ("image", "label")} - {"y"}
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    for (line, cells), count in zip(rows, filled, strict=True):
        if count > usual / 2 and not wanted.isdisjoint(map(key, cells)):
            return (True, count), Sheet(cells, line, source)
    (line, cells), count = next(
        (row, count) for row, count in zip(rows, filled, strict=True) if len(row[1]) >= usual and count > usual / 2
    )
    return (False, line == rows[0][0] and count > 1, count), Sheet(cells, line, source)


def _filled(rows: Iterable[list[str]]) -> Iterator[Row]:
    line = 0
    try:
        for line, cells in enumerate(rows, 1):
            if any(map(str.strip, cells)) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield line, cells
    except csv.Error as error:
        raise InputError(f"Row {line + 1} cannot be read ({error}). Look for a quotation mark left open.") from None


def _heading(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while not cells[-1]:
        cells.pop()
    return cells


def _too_large() -> InputError:
    return InputError("The sheet is over the limit of 2 GiB, unpacked. Leave out rows or columns.")
