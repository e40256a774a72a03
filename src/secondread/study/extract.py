"""Features as a table."""

import os
from collections.abc import Sequence

import pandas as pd

from secondread.cohort.case import CohortOptions
from secondread.cohort.reading import Source, distinct_names, paths_of, read_inputs
from secondread.errors import InputError, listed
from secondread.features.cache import Cache
from secondread.features.extraction import Extraction, extract_cohort
from secondread.features.sets import FEATURE_SETS
from secondread.imaging.preparation import Preparation
from secondread.output import csv_destination, write_csv
from secondread.parallel import worker_count
from secondread.recipes.loading import load_recipe
from secondread.terminal import Terminal


def extract(
    inputs: Source | Sequence[Source],
    features: str = "acos",
    out: str | os.PathLike[str] | None = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    image: str = "",
    case: str = "",
    skip_bad: bool = False,
    jobs: int | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """A `case` column, then a column per feature.

    Images are taken as they are, unless `recipe` asks for the resizing and filtering that its studies use.
    """
    if (name := features.lower()) not in FEATURE_SETS:
        raise InputError(f"There is no feature set '{features}'. Choose from {listed(list(FEATURE_SETS))}.")
    destination = None if out is None else csv_destination(out, paths_of(inputs))
    terminal, extraction = (Terminal(quiet), Extraction(name, load_recipe(recipe).image if recipe else Preparation()))
    cohort = read_inputs(inputs, CohortOptions(image=image, case=case))
    values = extract_cohort(cohort, extraction, Cache(), worker_count(jobs), terminal).table[0]
    cohort.settle_faults(skip_bad)
    terminal.notes(cohort.notes, cohort.faults)
    table = pd.DataFrame(values, columns=FEATURE_SETS[name].names, copy=False)
    table.insert(0, "case", [one.name for one in distinct_names(cohort.cases)])
    if destination:
        write_csv(table, destination)
    return table
