"""A study's output folder."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import tomli_w

from secondread.bundle.archive import model_file
from secondread.bundle.model import Model
from secondread.errors import InputError, listed, printable
from secondread.output import csv_bytes
from secondread.ownership import OutputFolder
from secondread.recipes.schema import Recipe
from secondread.report.page import Pages
from secondread.study import journal
from secondread.terminal import Terminal

FIGURES = "figures"
RESULTS = "results.json"
PREDICTIONS = "predictions.csv"
RECIPE = "recipe.toml"
MODEL = "model.secondread"
REPORT = "report.html"
PRIVATE = "private.html"


@contextlib.contextmanager
def claimed(
    out: Path, study: str, overwrite: bool, terminal: Terminal, others: Sequence[str] = (PREDICTIONS, RECIPE, MODEL)
) -> Iterator[OutputFolder]:
    """Yields the folder for one study's sole use. Refuses, before the long work, one in which work would be lost."""
    folder = OutputFolder(out, "study", terminal)
    with folder.locked():
        if not overwrite:
            _require_nothing_to_lose(folder, study, [RESULTS, *others, REPORT, PRIVATE])
        yield folder


def _require_nothing_to_lose(folder: OutputFolder, study: str, names: list[str]) -> None:
    present, stored = [name for name in names if (folder.path / name).exists()], None
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = orjson.loads((folder.path / RESULTS).read_bytes())["study"]
    if present and stored != study:
        raise InputError(
            f"'{folder.path}' holds {listed(present)} from a different study (other data, settings or version). "
            "Choose another --out, or pass --overwrite to replace them."
        )
    if changed := [name for name in names if not folder.may_replace(name)]:
        raise InputError(
            f"'{folder.path}' holds {listed(changed)}, changed since the study was written. Choose another --out, "
            "or pass --overwrite, which keeps a changed file under a new name."
        )


def write_study(
    folder: OutputFolder,
    recipe: Recipe,
    results: dict[str, Any],
    predictions: pd.DataFrame,
    model: Model,
    rows: np.ndarray,
    pages: Pages,
) -> None:
    """The model is verified on `rows`."""
    comments = [f"The {role} column is '{heading}'." for role, heading in results["cohort"]["columns"].items()]
    comments += [f"{step['choice']}. {step['reason']}" for step in results["plan"]]
    lines = [printable(" ".join(f"# {comment}".split())) + "\n" for comment in comments]
    settings = "".join([*lines, tomli_w.dumps(recipe.model_dump(mode="json"))]).encode()
    files = {PREDICTIONS: csv_bytes(predictions), RECIPE: [settings], MODEL: [model_file(model, rows)]}
    stale = []
    for figure, svg in pages.figures.items():
        # A manuscript may link to a figure of the user's by its name, so that stays where it is.
        name, other = f"{FIGURES}/{figure}.svg", f"{FIGURES}/{figure}.secondread.svg"
        if svg and not folder.may_replace(name, svg):
            folder.terminal.say(f"'{folder.path / name}' is not as SecondRead wrote it, so the new one is '{other}'.")
            name, other = other, name
        if svg:
            files[name] = [svg]
        stale += [other] if svg else [name, other]
    write_files(folder, results, pages, files)
    for name in stale:
        folder.remove(name)


def write_files(
    folder: OutputFolder, results: dict[str, Any], pages: Pages, others: Mapping[str, Iterable[bytes]]
) -> None:
    """No file replaces an earlier one until all are written, and the results go first."""
    summary = orjson.dumps(results, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    files = {REPORT: [pages.report.encode()], PRIVATE: [pages.private.encode()], **others, RESULTS: [summary]}
    with contextlib.ExitStack() as stack:
        for name, content in files.items():
            file = stack.enter_context(folder.writing(name))
            file.writelines(content)
            file.flush()
    journal.clear(folder.path)
