"""Features as a table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import tomli_w

from secondread import __version__, cluster
from secondread.bundle.destination import table_destination
from secondread.cohort.case import CohortOptions, Needs, Usable
from secondread.cohort.reading import Source, distinct_names, paths_of, read_inputs
from secondread.errors import InputError
from secondread.features.cache import Cache
from secondread.features.extraction import extract_cohort
from secondread.features.ibsi.settings import ALREADY_LEVELS, Radiomics
from secondread.features.levels import USUAL_LEVELS
from secondread.features.plan import Plan
from secondread.features.sets import IBSI
from secondread.parallel import worker_count
from secondread.recipes.loading import feature_sections, load_recipe
from secondread.recipes.schema import Recipe
from secondread.study.intake import ready_network
from secondread.study.planning import plan_features
from secondread.terminal import Terminal


def extract(
    inputs: Source | Sequence[Source],
    features: str | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    mask: str | os.PathLike[str] | None = None,
    mask_labels: str | None = None,
    mask_name: str | None = None,
    bins: int | None = None,
    bin_width: float | None = None,
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    recipe: str | os.PathLike[str] | None = None,
    images: str | os.PathLike[str] = "",
    series: str = "",
    image: str = "",
    case: str = "",
    skip_bad: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    **radiomics: Any,
) -> pd.DataFrame:
    """A `case` column, then a column per feature.

    Images are taken as they are, unless `recipe` asks for the settings that its studies use. `radiomics` takes the
    keys of `[features]` for the set `ibsi`, such as `resample` and `filters`.
    """
    if (bins is not None and bin_width is not None) or radiomics.keys() >= {"ivh_bins", "ivh_bin_width"}:
        raise InputError("Give --bins or --bin-width, not both; and likewise for --ivh-bins.")
    keys = {"mask_labels": mask_labels, "mask_name": mask_name, "bins": bins, "bin_width": 0 if bins else bin_width}

    def recipe_of(sets: str | None) -> Recipe:
        sections = feature_sections(sets, backbone, weights, None, **keys, **radiomics)
        return load_recipe(recipe or Recipe(name="extract"), None, **sections)

    asked = recipe_of(features) if features or recipe or backbone or weights else None
    usable: Usable = "masked" if asked is None else "any" if asked.features.of_volumes(True) else "none"
    options = CohortOptions(images=os.fspath(images), series=series, image=image, case=case)
    needs = Needs(usable, asked.features.mask_name if asked else mask_name or "")
    cohort = read_inputs(inputs, options, mask=mask, needs=needs)
    cohort.require_series_chosen(series)
    chosen = plan_features(asked or recipe_of("anosmia" if cohort.holds_volumes() else None), cohort)[0]
    if chosen.fine_tunes():
        raise InputError(f"The features of '{chosen.name}' come from a network trained within a study. Drop --recipe.")
    volumes = chosen.features.of_volumes(cohort.holds_volumes())
    standard = IBSI in chosen.features.sets
    if not standard and (misplaced := [name for name in radiomics if name in Radiomics.model_fields]):
        raise InputError(f"--{misplaced[0].replace('_', '-')} is for --features {IBSI}.")
    if not volumes and (mask or mask_labels or mask_name or bins or bin_width):
        raise InputError(
            f"'{chosen.features.set}' describes a whole 2D image at fixed grey levels, and takes no mask or bins."
        )
    terminal = Terminal(quiet)
    destination = None if out is None else table_destination(out, paths_of(inputs), terminal)
    beside = f"{destination and destination.name}.toml"
    if destination and standard and not destination.folder.may_replace(beside):
        raise InputError(
            f"The settings would replace '{beside}', which `extract` did not write, or which has been changed since. "
            "Choose another --out."
        )
    plan = Plan(chosen.features, volumes, chosen.image, network=chosen.network, embedder=ready_network(chosen))
    with cluster.connected(scheduler, terminal.say):
        notes, found = list(cohort.notes), extract_cohort(cohort, plan, Cache(), worker_count(jobs), terminal)
        if 0 < len(found.remarks.get(ALREADY_LEVELS, ())) < len(cohort.cases):  # a column must have one scale
            chosen, cohort.notes = load_recipe(chosen, features={"bins": USUAL_LEVELS}), notes
            found = extract_cohort(
                cohort, replace(plan, features=chosen.features), Cache(), worker_count(jobs), terminal
            )
    cohort.settle_faults(skip_bad)
    terminal.notes(cohort.notes, cohort.faults)
    table = pd.DataFrame(found.table[0], columns=found.names, copy=False)
    table.insert(0, "case", [one.name for one in distinct_names(cohort.cases)])
    if destination:
        destination.write(table)
    if destination and standard:
        settings = tomli_w.dumps({"name": "extract", "features": chosen.features.model_dump(mode="json")})
        heading = f"# Written by SecondRead {__version__}. Pass this to --recipe to repeat it.\n"
        destination.folder.write(beside, [heading.encode(), settings.encode()])
    elif destination:  # any settings there describe the table that was replaced
        destination.folder.remove(beside)
    return table
