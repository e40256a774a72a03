"""Where `extract`, `predict` and `index` may write their table."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from secondread.errors import InputError
from secondread.output import csv_bytes, csv_line, require_writable
from secondread.ownership import OutputFolder
from secondread.terminal import Terminal

if TYPE_CHECKING:
    import pandas as pd


class Destination(NamedTuple):
    folder: OutputFolder
    name: str

    def write(self, table: "pd.DataFrame") -> None:
        with self.folder.writing(self.name) as file:
            if self.name.lower().endswith(".parquet"):
                table.to_parquet(file, index=False)
            else:
                file.writelines(csv_bytes(table))

    def write_rows(self, rows: list[dict[str, Any]]) -> None:
        if self.name.lower().endswith(".parquet"):
            import pandas as pd

            self.write(pd.DataFrame(rows))
        else:
            self.folder.write(
                self.name, (csv_line(list(cells)) + b"\n" for cells in [rows[0], *map(dict.values, rows)])
            )


def table_destination(out: str | os.PathLike[str], sources: list[Path], terminal: Terminal) -> Destination:
    """Checks, before any work, that writing `out` loses nothing."""
    out = Path(out)
    if out.is_dir() or out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out is '{out}'. Give the name of a CSV or Parquet file, such as result.csv.")
    require_writable(out.parent)
    if out.exists() and any(source.exists() and out.samefile(source) for source in sources):
        raise InputError(f"--out '{out}' is also an input, which would be lost. Choose another name.")
    folder = OutputFolder(out.parent, "table", terminal)
    if not folder.may_replace(out.name):
        raise InputError(
            f"--out '{out}' holds a table that SecondRead did not write there, or that has been changed since. "
            "Choose another name, or delete it."
        )
    return Destination(folder, out.name)
