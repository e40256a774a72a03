"""Writing files: whole or not at all, with the user's text kept as text."""

import csv
import io
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import orjson

from secondread.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")
_FIRST_FEATURE = rb"firstorder_mean|embedding_0|(diffusion|morph|loc|stat|ih|ivh|cm|rlm|szm|dzm|ngt|ngl)_\w+"
_OUR_HEADER = re.compile(rb"case,((patient,)?(label,)?predicted,|(?!.*,label\b)(\w+_)?(%s),)" % _FIRST_FEATURE)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def require_writable(out: Path, option: str = "--out") -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"{option} is '{out}', and '{nearest}' is not a folder that can be written to. Choose another."
        )


def table_destination(out: str | os.PathLike[str], sources: list[Path]) -> Path:
    """Checks, before any work, that writing `out` loses nothing."""
    out = Path(out)
    if out.is_dir() or out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out is '{out}'. Give the name of a CSV or Parquet file, such as result.csv.")
    if out.exists() and any(source.exists() and out.samefile(source) for source in sources):
        raise InputError(f"--out '{out}' is also an input, which would be lost. Choose another name.")
    if out.exists() and out.stat().st_size and not _OUR_HEADER.match(_header(out)):
        raise InputError(f"--out '{out}' holds a table that no `extract` or `predict` wrote. Choose another name.")
    return out


def _header(path: Path) -> bytes:
    if path.suffix.lower() == ".csv":
        with path.open("rb") as file:
            return file.readline(1 << 20)
    from pyarrow import parquet

    with suppress(ValueError):
        return ",".join(parquet.read_schema(path).names).encode()
    return b""


def as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`, so that our own files read back as they were."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def write_table(table: "pd.DataFrame", path: Path) -> None:
    with replacing(path) as file:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(file, index=False)
        else:
            file.writelines(csv_bytes(table))


def csv_bytes(table: "pd.DataFrame") -> Iterator[bytes]:
    """The lines of a table whose decimal columns, of one type, come last."""
    first = sum(dtype.kind != "f" for dtype in table.dtypes)
    numbers = np.ascontiguousarray(table.iloc[:, first:])
    yield _line(list(table.columns)) + b"\n"
    for cells, row in zip(table.iloc[:, :first].itertuples(index=False), numbers, strict=True):
        # orjson prints the shortest exact decimals, many times faster than pandas.
        decimals = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"")
        yield _line(list(cells)) + b"," + decimals + b"\n"


def _line(cells: list[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow([str(cell).lower() if isinstance(cell, bool) else as_text(str(cell)) for cell in cells])
    return text.getvalue().removesuffix("\r\n").encode()
