"""A study's output folder."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import tomli_w

from secondread.bundle.archive import model_file
from secondread.bundle.model import Model
from secondread.errors import InputError, listed, printable
from secondread.output import csv_bytes, replacing
from secondread.recipes.schema import Recipe
from secondread.report.page import Page
from secondread.study import journal

FIGURES = "figures"
RESULTS, PREDICTIONS, RECIPE, MODEL, REPORT = (
    "results.json",
    "predictions.csv",
    "recipe.toml",
    "model.secondread",
    "report.html",
)


def require_same_study(out: Path, study: str, others: Sequence[str] = (PREDICTIONS, RECIPE, MODEL)) -> None:
    present = [name for name in (RESULTS, *others, REPORT) if (out / name).exists()]
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if orjson.loads((out / RESULTS).read_bytes())["study"] == study:
            return
    if present:
        raise InputError(
            f"'{out}' holds {listed(present)} from a different study (other data, settings or version). "
            "Choose another --out, or pass --overwrite to replace them."
        )


def write_study(
    out: Path,
    recipe: Recipe,
    results: dict[str, Any],
    predictions: pd.DataFrame,
    model: Model,
    rows: np.ndarray,
    page: Page,
) -> None:
    """The model is verified on `rows`."""
    reasons = [printable(" ".join(f"# {step['choice']}. {step['reason']}".split())) + "\n" for step in results["plan"]]
    settings = "".join([*reasons, tomli_w.dumps(recipe.model_dump(mode="json"))]).encode()
    figures = {f"{FIGURES}/{name}.svg": [svg] for name, svg in page.figures.items() if svg}
    files = {PREDICTIONS: csv_bytes(predictions), RECIPE: [settings], MODEL: [model_file(model, rows)]}
    write_files(out, results, page.html, files | figures)
    for stale in (name for name, svg in page.figures.items() if not svg):
        (out / FIGURES / f"{stale}.svg").unlink(missing_ok=True)


def write_files(out: Path, results: dict[str, Any], page: str, others: Mapping[str, Iterable[bytes]]) -> None:
    """No file replaces an earlier one until all are written, and the results go first."""
    summary = orjson.dumps(results, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    with contextlib.ExitStack() as stack:
        for name, content in {REPORT: [page.encode()], **others, RESULTS: [summary]}.items():
            file = stack.enter_context(replacing(out / name))
            file.writelines(content)
            file.flush()
    journal.clear(out)
