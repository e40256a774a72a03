"""Where `extract` and `predict` may write their table."""

import csv
import os
import re
from contextlib import suppress
from pathlib import Path

from secondread.errors import InputError
from secondread.features.families import FAMILIES
from secondread.output import require_writable

_FEATURE = re.compile(rf"(.+_)?({'|'.join({*FAMILIES, 'diagnostics'} - {'clinical'})})_\w+")
_PREDICTED = re.compile(r"patient|label|predicted|heat_map|prediction_set|refer|reason|p_.*", re.S)


def table_destination(out: str | os.PathLike[str], sources: list[Path]) -> Path:
    """Checks, before any work, that writing `out` loses nothing."""
    out = Path(out)
    if out.is_dir() or out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out is '{out}'. Give the name of a CSV or Parquet file, such as result.csv.")
    require_writable(out.parent)
    if out.exists() and any(source.exists() and out.samefile(source) for source in sources):
        raise InputError(f"--out '{out}' is also an input, which would be lost. Choose another name.")
    if out.exists() and out.stat().st_size and not _is_ours(_header(out)):
        raise InputError(f"--out '{out}' holds a table that no `extract` or `predict` wrote. Choose another name.")
    return out


def _is_ours(header: list[str]) -> bool:
    """Not if a column has been added to it."""
    ours = _PREDICTED if "predicted" in header else _FEATURE
    return len(header) > 1 and header[0] == "case" and all(map(ours.fullmatch, header[1:]))


def _header(path: Path) -> list[str]:
    with suppress(ValueError, csv.Error):
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            return parquet.read_schema(path).names
        with path.open(encoding="utf-8", newline="") as file:
            return next(csv.reader(file))
    return []
