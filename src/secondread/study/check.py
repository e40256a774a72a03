"""What comes before a study: reading every file, and trying the folds."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from secondread.cohort.reading import Source
from secondread.evaluation.splits import patients_per_class
from secondread.ownership import OutputFolder
from secondread.parallel import worker_count
from secondread.recipes.schema import Recipe
from secondread.report.page import render_masks
from secondread.study.folds import FEWEST_TO_TRAIN, cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.study.requirements import require_usable
from secondread.study.summary import describe_cohort, list_irregularities, tell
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
    mask_name: str | None = None,
    quiet: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Reads every file and finds what `run` would refuse or note, without fitting anything.

    Unless `folds` is given, the result's `folds` is as many as the rarest class allows, up to the recipe's, or 0.
    For volumes, `out`/masks.html shows each mask over its image.
    """
    terminal = Terminal(quiet)
    sections = {
        "validation": {"folds": folds},
        "features": {"mask_labels": mask_labels, "mask_name": mask_name},
        "cohort": reading | {"classes": classes},
    }
    cases, recipe = open_cohort(cohort, recipe, None, **sections)
    require_usable(cases, [cohort, test], {"mask_labels": mask_labels, "mask_name": mask_name}, reading)
    data = take_in(cases, test, recipe, worker_count(jobs), terminal, checking=True)
    page = Path(out) / "masks.html" if data.overlays else None
    if page:
        OutputFolder(page.parent, "masks", terminal).write(page.name, [render_masks(data.overlays).encode()])
        terminal.say(f"Each mask is drawn over its image in {page.absolute()}")
    tell(data, terminal)
    usual, rarest = recipe.validation.folds, patients_per_class(data.labels, data.patients, len(data.classes)).min()
    if folds is not None or usual == "loso" or rarest >= usual or any(case.part == "test" for case in data.cases):
        possible, notes = usual, cut_folds(data, recipe).notes
    elif rarest > FEWEST_TO_TRAIN:
        possible, notes = (
            int(rarest),
            [f"The rarest class is too small for {usual} folds. Give `run` --folds {rarest}."],
        )
    else:
        possible, notes = 0, [f"Too few patients for a study: each class needs {FEWEST_TO_TRAIN + 1}."]
    terminal.notes(notes)
    summary = {"classes": data.classes, "cohort": describe_cohort(data), "folds": possible, "masks": page}
    return summary | list_irregularities(data, notes)
