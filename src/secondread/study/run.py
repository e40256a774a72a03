"""A whole study."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from secondread import __version__
from secondread.bundle.model import Model
from secondread.cohort.reading import Source
from secondread.deep.runtime import Embedder
from secondread.output import require_writable
from secondread.parallel import worker_count
from secondread.recipes.loading import feature_sections, load_recipe
from secondread.recipes.schema import Recipe
from secondread.report.page import render
from secondread.study import folder
from secondread.study.dataset import Dataset, settings_digest
from secondread.study.fitting import fit_folds
from secondread.study.folds import cut_folds
from secondread.study.intake import open_cohort, take_in
from secondread.study.results import Pooled
from secondread.study.summary import describe_cohort, list_irregularities, tell
from secondread.terminal import Terminal

RESULTS_FORMAT = 1
_VERIFIED_ROWS = 128


@dataclass(frozen=True, repr=False)
class Study:
    out: Path
    results: dict[str, Any]
    predictions: pd.DataFrame
    model: Model

    @property
    def report(self) -> Path:
        return self.out / folder.REPORT

    def __repr__(self) -> str:
        return f"Study(out={str(self.out)!r}, accuracy={self.results['metrics']['accuracy']['value']:.3f})"


def run(
    cohort: Source,
    out: str | os.PathLike[str],
    recipe: str | os.PathLike[str] | Recipe | None = None,
    *,
    budget: str | None = None,
    classes: Sequence[str] | str | None = None,
    folds: int | str | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    test: Source | None = None,
    features: str | None = None,
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    mask_labels: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **reading: Any,
) -> Study:
    """Estimates how well the recipe does on the cohort, fits it, and writes the study's files to `out`.

    `reading` takes the keys of a recipe's `[cohort]` section, such as `label`, `patient_pattern` and `skip_bad`.
    """
    out, terminal, jobs = Path(out), Terminal(quiet), worker_count(jobs)
    validation = {"folds": folds, "repeats": repeats, "seed": seed}
    require_writable(out)
    sections = {
        "validation": validation,
        **feature_sections(features, mask_labels, backbone, weights),
        "cohort": reading | {"classes": classes},
    }
    cases, recipe = open_cohort(cohort, recipe, budget, **sections)
    data = take_in(cases, test, recipe, jobs, terminal).narrowed(recipe.selection)
    recipe = load_recipe(recipe, cohort={"classes": data.classes})
    tell(data, terminal)
    cut = cut_folds(data, recipe)
    terminal.notes(cut.notes)
    identity = hashlib.sha256(settings_digest(recipe, data) + data.digest()).hexdigest()
    if not overwrite:
        folder.require_same_study(out, identity)

    with terminal.progress("Fitting", 100) as advance:
        fits = fit_folds(data, cut, recipe, jobs, lambda share: advance(100 * share))
    pooled, saved = Pooled(data, cut, fits), next(fit for fit in fits if fit.panels)
    results = {
        "format": RESULTS_FORMAT,
        "version": __version__,
        "study": identity,
        "classes": data.classes,
        "cohort": describe_cohort(data),
        "validation": {"given_split": cut.given, "folds": len(cut.repeats[0]), "repeats": len(cut.repeats)},
        **list_irregularities(data, cut.notes),
        **pooled.scores(saved),
    }
    about = {key: results[key] for key in ("cohort", "validation", "metrics", "per_class")}
    network = recipe.network.shareable()
    about["recipe"] = recipe.model_copy(update={"network": network}).model_dump(mode="json", exclude={"cohort"})
    embedder = Embedder(saved.network.graph, network) if saved.network else data.embedder
    parts = (data.features, data.feature_names, recipe.image, data.modalities, saved.panels or [], saved.rule)
    model = Model(data.classes, *parts, about, embedder)
    study = Study(out, results, pooled.predictions(), model)
    trained = saved.split.train
    page = render(results, study.predictions, recipe, _example_shape(data))
    with threadpool_limits(1):
        rows = (saved.network or data).table[0, trained[:: 1 + len(trained) // _VERIFIED_ROWS]]
        folder.write_study(out, recipe, results, study.predictions, model, rows, page)
    return study


def _example_shape(data: Dataset) -> tuple[str, dict[int, np.ndarray]] | None:
    """The first case's name, and its largest piece rebuilt through rising degrees."""
    if not data.features or not any(name.endswith("sh_0") for name in data.feature_names):
        return None
    from secondread.features.volumes import rebuilt_shape

    return data.cases[0].name, rebuilt_shape(data.cases[0].scans, data.features)
