"""The series of a DICOM export, as a table."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondread.bundle.destination import table_destination
from secondread.cohort.dicom_index import Series, index_tree
from secondread.errors import InputError, counted, listed
from secondread.terminal import Terminal
from secondread.text import text_of

if TYPE_CHECKING:
    import pandas as pd


def index(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    quiet: bool = False,
) -> "pd.DataFrame":
    """Returns a row for each series of images in a DICOM tree, with the RTSTRUCT or SEG that was drawn on it."""
    import pandas as pd

    return pd.DataFrame(list_series(folder, out, jobs, quiet))


def list_series(
    folder: str | os.PathLike[str], out: str | os.PathLike[str] | None, jobs: int | None = None, quiet: bool = False
) -> list[dict[str, Any]]:
    """Does the work of `index` without pandas, whose import takes longer than indexing an export a second time."""
    root, terminal = Path(folder), Terminal(quiet)
    if not root.is_dir():
        raise InputError(f"{root}: There is no such folder. Give the folder that holds the DICOM files.")
    destination = None if out is None else table_destination(out, [], terminal)
    tree = index_tree(root, jobs, terminal=terminal)
    if not tree.series:
        raise InputError(f"{root}: The folder holds no DICOM images. Check the path, and unpack any archive.")
    start = root if out is None else Path(os.path.relpath(root.resolve(), Path(out).parent.resolve()))
    sharing = Counter(name for one in tree.series for name in one.folders)
    rows = [_row(one, start, sharing) for one in sorted(tree.series, key=_order)]
    linked = {id(outline) for one in tree.series for outline in one.outlines}
    for files, what in (
        ([one.first for one in tree.outlines if id(one) not in linked], "with regions for none of these series"),
        (tree.documents, "of DICOM without an image"),
        (tree.others, "not readable as DICOM"),
    ):
        if files:
            terminal.notes([f"Passed over {counted(len(files), 'file')} {what}: {listed([*map(text_of, files)], 3)}."])
    if destination:
        destination.write_rows(rows)
    return rows


def _order(series: Series) -> tuple[object, ...]:
    header = series.header
    return header.patient, header.study_date, header.study, header.series_number.zfill(12), header.series


def _row(series: Series, start: Path, sharing: Counter[str]) -> dict[str, Any]:
    """The path is the folder that holds the series' files or, for one file among others, that file."""
    header = series.header
    lone_file = len(series.instances) == 1 and sharing[min(series.folders)] > 1
    return {
        "patient": header.patient,
        "study": header.study,
        "study_date": series.date,
        "series": header.series,
        "series_number": header.series_number,
        "description": header.description,
        "modality": header.modality,
        "rows": header.rows,
        "columns": header.columns,
        "slices": series.slices,
        "path": text_of(start / (series.first if lone_file else os.path.commonpath(list(series.folders)))),
        "mask": "; ".join(text_of(start / outline.first) for outline in series.outlines),
        "regions": "; ".join(region for outline in series.outlines for region in outline.regions),
    }
