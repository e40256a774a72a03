"""A study's output folder."""

import contextlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import tomli_w

from secondread.bundle.archive import write_model
from secondread.bundle.model import Model
from secondread.errors import InputError, listed
from secondread.output import csv_bytes, replacing
from secondread.recipes.schema import Recipe

RESULTS, PREDICTIONS, RECIPE, MODEL, REPORT = FILES = (
    "results.json",
    "predictions.csv",
    "recipe.toml",
    "model.secondread",
    "report.html",
)


def require_writable(out: Path) -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out is '{out}', and '{nearest}' is not a folder that can be written to. Choose another.")


def require_same_study(out: Path, study: str) -> None:
    present = [name for name in FILES if (out / name).exists()]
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
    page: str,
) -> None:
    """No file replaces an earlier one until all five are written. The model is verified on `rows`."""
    with contextlib.ExitStack() as stack:
        file = {name: stack.enter_context(replacing(out / name)) for name in reversed(FILES)}
        file[RESULTS].write(orjson.dumps(results, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
        file[PREDICTIONS].writelines(csv_bytes(predictions))
        tomli_w.dump(recipe.model_dump(mode="json"), file[RECIPE])
        write_model(model, rows, file[MODEL])
        file[REPORT].write(page.encode())
        for one in file.values():
            one.flush()
