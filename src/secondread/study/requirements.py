"""Refusing a study that would ignore an option, or that would rest on a choice that nobody made."""

import os
from typing import Any

from secondread.cohort.case import Cohort
from secondread.cohort.classes import Classes
from secondread.cohort.columns import ROLE_OPTIONS
from secondread.cohort.reading import Source
from secondread.errors import InputError
from secondread.recipes.schema import Recipe


def require_usable(
    cohort: Cohort, sources: list[Source | None], of_images: dict[str, Any], reading: dict[str, Any]
) -> None:
    """Refuses an option that this kind of cohort would ignore: one `of_images` for a table, or a column of folders."""
    if cohort.table is not None and (given := [name for name, value in of_images.items() if value]):
        raise InputError(f"--{given[0].replace('_', '-')} is for images, and the cohort is a feature table. Drop it.")
    only_folders = all(
        source is None or (isinstance(source, str | os.PathLike) and os.path.isdir(source)) for source in sources
    )
    if only_folders and (given := [name for name in (*ROLE_OPTIONS, "include", "exclude") if reading.get(name)]):
        raise InputError(f"--{given[0]} names a column, and the cohort is a folder. Drop it, or give a sheet.")


def require_order(classes: Classes, recipe: Recipe) -> None:
    """Refuses a recipe whose decisions would depend on an order of the classes that nobody chose."""
    decision, count = recipe.decision, len(classes.names)
    if recipe.certainty.sensitivity:
        classes.require(classes.negative_known, "Which cases --sensitivity catches")
    if decision.cascade and count > 2:  # its last stage is the same whichever of its two classes comes first
        classes.require(classes.order_known or (classes.negative_known and count == 3), "A cascade")
    voters, outcomes = len(decision.voters), 2 if decision.cascade else count
    if decision.vote == "phases" and voters > 1 and (voters % 2 == 0 or decision.choose_voters or outcomes > 2):
        classes.require(classes.negative_known, "Who wins a tied vote")
