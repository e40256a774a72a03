"""Writing files: whole or not at all, with the user's text kept as text."""

import csv
import io
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import orjson
import platformdirs

from secondread.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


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


def cache_folder() -> Path:
    return Path(os.environ.get("SECONDREAD_CACHE") or platformdirs.user_cache_dir("secondread"))


def keep(path: Path, content: bytes, private: bool = False) -> None:
    """Stores work that can be done again, behind a checksum. A full or read-only disk costs time, and nothing else."""
    with suppress(OSError):
        path.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
        with replacing(path) as file:
            file.writelines([zlib.crc32(content).to_bytes(4), content])


def kept(path: Path) -> bytes | None:
    """What `keep` stored, unless it is absent or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        if len(stored) > 4 and zlib.crc32(content := stored[4:]).to_bytes(4) == stored[:4]:
            return content
    return None


def require_writable(out: Path, option: str = "--out") -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"{option} is '{out}', and '{nearest}' is not a folder that can be written to. Choose another."
        )


def as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`, so that our own files read back as they were."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def csv_bytes(table: "pd.DataFrame") -> Iterator[bytes]:
    """The lines of a table whose decimal columns, of one type, come last."""
    import numpy as np  # slow to import, and `index` does without it

    first = sum(dtype.kind != "f" for dtype in table.dtypes)
    numbers = np.ascontiguousarray(table.iloc[:, first:])
    yield csv_line(list(table.columns)) + b"\n"
    for cells, row in zip(table.iloc[:, :first].itertuples(index=False), numbers, strict=True):
        # orjson prints the shortest exact decimals, many times faster than pandas.
        decimals = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"")
        yield csv_line(list(cells)) + b"," + decimals + b"\n"


def csv_line(cells: list[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow([str(cell).lower() if isinstance(cell, bool) else as_text(str(cell)) for cell in cells])
    return text.getvalue().removesuffix("\r\n").encode()
