"""A sheet as rows of text under a header, from CSV, TSV, their gzipped forms, a workbook, or Parquet."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from isal import igzip
from isal.igzip_lib import IsalError
from pyarrow import ArrowException
from python_calamine import CalamineError, CalamineWorkbook

from secondread.cohort.columns import ORIGINS, ROLE_OF, key
from secondread.errors import InputError
from secondread.text import decode

MAX_SHEET_BYTES, MAX_CELLS = 2 << 30, 250_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".gz", ".parquet", *WORKBOOKS}
_LOOK_AHEAD = 30  # rows searched for the header
_EMPTY = "The sheet is empty, or is not a table. Give a header, then one row per case."


class Row(NamedTuple):
    line: int
    cells: list[str]
    """At least one for each heading."""
    written: int
    """How many of them the file has."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    header_line: int
    _source: Callable[[], Iterable[list[str]]]
    numbers: dict[int, np.ndarray] = field(default_factory=dict)
    """The columns that a data frame holds as numbers, from row 2 on."""
    worksheet: str = ""

    def rows(self) -> Iterator[Row]:
        """Each row with its number. Empty rows, comments and repeats of the header are passed over."""
        width = len(self.header)
        for line, cells in _filled(self._source()):
            if line > self.header_line and (cells[0].strip() != self.header[0] or _heading(cells) != self.header):
                yield Row(line, cells + [""] * (width - len(cells)), len(cells))


def read_sheets(path: Path, named: Iterable[str]) -> tuple[list[Sheet], list[str]]:
    """Returns the file's sheets of cases, and the names of any worksheets that hold something else.

    `named` are headings that the user has given a role.
    """
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise _too_large()
        if path.suffix.lower() in WORKBOOKS:
            return _from_workbook(path, named)
        if path.suffix.lower() == ".parquet":
            return [_from_parquet(path, named)], []
        return [_from_text(decode(_unpacked(path)).encode(), named)], []
    except MemoryError:  # Arrow's own is among its exceptions
        raise
    except (OSError, EOFError, IsalError, CalamineError, zipfile.BadZipFile, ArrowException) as error:  # type: ignore[misc]
        raise InputError(f"The sheet cannot be read ({error}). Save it again as CSV or XLSX.") from None


def _unpacked(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with igzip.open(path) as file:  # measured first, so that one over the limit takes no memory
        if file.seek(MAX_SHEET_BYTES + 1) > MAX_SHEET_BYTES:
            raise _too_large()
    return igzip.decompress(path.read_bytes())


def _from_parquet(path: Path, named: Iterable[str]) -> Sheet:
    from pyarrow import parquet  # slow to import

    about = parquet.read_metadata(path)
    _require_cells(about.num_rows * about.num_columns)
    return from_frame(pd.read_parquet(path), named)


def from_frame(frame: pd.DataFrame, named: Iterable[str]) -> Sheet:
    """A column of numbers that has no role is never made into text: its cells only show 0 where they are filled."""
    _require_cells(frame.size)
    names = [name[-1] if isinstance(name, tuple) else name for name in frame.columns]
    if any(frame.index.names):
        names = [*frame.index.names, *names]
        frame = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(allow_duplicates=True)
    header, roles = ["" if pd.isna(name) else str(name) for name in names], {*map(key, named), *ROLE_OF, *ORIGINS}
    plain = [dtype.kind in "fiub" and key(name) not in roles for name, dtype in zip(header, frame.dtypes, strict=True)]
    measured, typed = np.flatnonzero(plain).tolist(), np.flatnonzero(np.logical_not(plain)).tolist()
    values = frame.iloc[:, measured].to_numpy(np.float64, na_value=np.nan)
    text = frame.iloc[:, typed].to_csv(index=False, header=False, lineterminator="\r\n")

    def rows() -> Iterator[list[str]]:
        yield header
        for numbers, own in zip(values, csv.reader(io.StringIO(text, newline="")), strict=True):
            cells = ["0"] * len(header)
            for gap in np.isnan(numbers).nonzero()[0]:
                cells[measured[gap]] = ""
            for place, cell in zip(typed, own, strict=True):
                cells[place] = cell
            yield cells

    if not (found := _with_header(rows, named)):
        raise InputError(_EMPTY)
    return replace(found[1], numbers=dict(zip(measured, values.T, strict=True)))


def _from_text(content: bytes, named: Iterable[str]) -> Sheet:
    def reader(separator: str) -> Callable[[], Iterator[list[str]]]:
        return lambda: csv.reader(
            io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), delimiter=separator, skipinitialspace=True
        )

    if len(content) > MAX_CELLS:  # a decimal comma is no separator where there are others
        _require_cells(max(map(content.count, b";\t|")) or content.count(b","))
    found = [sheet for separator in ",;\t|" if (sheet := _with_header(reader(separator), named))]
    if not found:
        raise InputError(_EMPTY)
    return max(found, key=lambda pair: pair[0])[1]


def _from_workbook(path: Path, named: Iterable[str]) -> tuple[list[Sheet], list[str]]:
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
    main = max(found.values(), key=lambda pair: pair[0])[1]
    kept = [name for name, (merit, sheet) in found.items() if merit[0] or _goes_with(sheet, main)]
    return [replace(found[name][1], worksheet=name) for name in kept], [name for name in found if name not in kept]


def _goes_with(sheet: Sheet, main: Sheet) -> bool:
    """Whether a worksheet holds more of the main one's cases or columns, as opposed to notes or a legend."""
    own, theirs = ({key(heading) for heading in one.header if heading} for one in (sheet, main))
    has_ids = any(ROLE_OF.get(name) in ("patient", "case") for name in own)
    lacks_header = len(sheet.header) == len(main.header) and sum(map(str.isdigit, own)) > len(own) / 2
    return has_ids or lacks_header or 2 * len(own & theirs) >= len(theirs)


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


def _filled(rows: Iterable[list[str]]) -> Iterator[tuple[int, list[str]]]:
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


def _require_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"The table has over {MAX_CELLS:,} cells, which is the limit. Leave out rows or columns.")


def _too_large() -> InputError:
    return InputError("The sheet is over the limit of 2 GiB, unpacked. Leave out rows or columns.")
