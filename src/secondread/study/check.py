"""What comes before a study: reading every file, and cutting the folds."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from secondread.cohort.reading import Source
from secondread.errors import counted
from secondread.evaluation.splits import patients_per_class
from secondread.output import replacing
from secondread.parallel import worker_count
from secondread.recipes.loading import load_recipe
from secondread.recipes.schema import Recipe
from secondread.report.page import render_masks
from secondread.study.folds import FEWEST_TO_TRAIN, Folds, cut_folds
from secondread.study.intake import Dataset, open_cohort, take_in
from secondread.study.summary import describe_cohort, list_irregularities
from secondread.terminal import Terminal


def check(
    cohort: Source,
    recipe: str | os.PathLike[str] | Recipe | None = None,
    *,
    out: str | os.PathLike[str] = "secondread-check",
    classes: Sequence[str] | str | None = None,
    folds: int | str | None = None,
    jobs: int | None = None,
    test: Source | None = None,
    mask_labels: str | None = None,
    quiet: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Reads every file and finds what `run` would refuse or note, without fitting anything.

    Unless `folds` is given, the result's `folds` is as many as the rarest class allows, up to the recipe's.
    For volumes, `out`/masks.html shows each mask over its image.
    """
    terminal = Terminal(quiet)
    sections = {
        "validation": {"folds": folds},
        "features": {"mask_labels": mask_labels},
        "cohort": reading | {"classes": classes},
    }
    cases, recipe = open_cohort(cohort, recipe, None, **sections)
    data = take_in(cases, test, recipe, worker_count(jobs), terminal, checking=True)
    usual, rarest = (
        recipe.validation.folds,
        int(patients_per_class(data.labels, data.patients, len(data.classes)).min()),
    )
    if folds is None and usual != "loso" and FEWEST_TO_TRAIN < rarest < usual:
        recipe = load_recipe(recipe, validation={"folds": rarest})
        data.notes.append(f"The rarest class has too few patients for {usual} folds. Pass --folds {rarest} to `run`.")
    page = Path(out) / "masks.html" if data.overlays else None
    if page:
        with replacing(page) as file:
            file.write(render_masks(data.overlays).encode())
        terminal.say(f"Each mask is drawn over its image in {page.absolute()}")
    cut = cut_and_tell(data, recipe, terminal)
    summary = {
        "classes": data.classes,
        "cohort": describe_cohort(data),
        "folds": None if cut.given else recipe.validation.folds,
    }
    return summary | {"masks": page} | list_irregularities(data, cut)


def cut_and_tell(data: Dataset, recipe: Recipe, terminal: Terminal) -> Folds:
    summary = describe_cohort(data)
    terminal.say(f"{counted(summary['cases'], 'case')} of {counted(summary['patients'], 'patient')}")
    for name, counts in summary["classes"].items():
        terminal.say(f"  {name}: {counted(counts['cases'], 'case')} of {counted(counts['patients'], 'patient')}")
    terminal.notes(data.notes, data.skipped)
    cut = cut_folds(data, recipe.validation)
    rows = len(data.table) * max(len(data.cases) * (not cut.given), len(cut.repeats[0][0].train))
    if recipe.selection.optimizer != "none" and rows > recipe.selection.max_rows:
        cut.notes.append(f"Selection samples {recipe.selection.max_rows:,} of the training rows (selection.max_rows).")
    if rows > recipe.decision.max_basis:
        cut.notes.append(
            f"SVMs and k-NN sample {recipe.decision.max_basis:,} of the training rows (decision.max_basis)."
        )
    terminal.notes(cut.notes)
    return cut
