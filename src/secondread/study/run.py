"""A whole study, and the check that comes before one."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from secondread import __version__
from secondread.bundle.model import Model
from secondread.cohort.reading import Source
from secondread.errors import counted
from secondread.evaluation.splits import patients_per_class
from secondread.parallel import worker_count
from secondread.recipes.loading import load_recipe
from secondread.recipes.schema import Recipe
from secondread.study import folder
from secondread.study.fitting import fit_study
from secondread.study.folds import FEWEST_TO_TRAIN, Folds, cut_folds
from secondread.study.intake import Dataset, take_in
from secondread.study.results import Pooled, describe_cohort, list_irregularities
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
    recipe: str | os.PathLike[str] | Recipe = "acos",
    *,
    budget: str | None = None,
    classes: Sequence[str] | str | None = None,
    folds: int | str | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    test: Source | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **reading: Any,
) -> Study:
    """Estimates how well the recipe does on the cohort, fits it, and writes the study's files to `out`.

    `reading` takes the keys of a recipe's `[cohort]` section, such as `label`, `patient_pattern` and `skip_bad`.
    """
    out, terminal, jobs = Path(out), Terminal(quiet), worker_count(jobs)
    validation = {"folds": folds, "repeats": repeats, "seed": seed}
    recipe = load_recipe(recipe, budget, validation=validation, cohort=reading | {"classes": classes})
    folder.require_writable(out)
    data = take_in(cohort, test, recipe, jobs, terminal)
    recipe = load_recipe(recipe, cohort={"classes": data.classes})
    cut = _cut_and_tell(data, recipe, terminal)
    identity = hashlib.sha256(f"{__version__} {recipe.model_dump_json()}".encode() + data.digest()).hexdigest()
    if not overwrite:
        folder.require_same_study(out, identity)

    fits = fit_study(data, cut, recipe, jobs, terminal)
    pooled = Pooled(data, cut, fits)
    results = {
        "format": RESULTS_FORMAT,
        "version": __version__,
        "study": identity,
        "classes": data.classes,
        "cohort": describe_cohort(data),
        "validation": {"given_split": cut.given, "folds": len(cut.repeats[0]), "repeats": len(cut.repeats)},
        **list_irregularities(data, cut),
        **pooled.scores(),
    }
    about = {key: results[key] for key in ("cohort", "validation", "metrics", "per_class")}
    about["recipe"] = recipe.model_dump(mode="json", exclude={"cohort"})
    phases = [fit.phase for fit in fits if fit.phase]
    model = Model(data.classes, data.feature_set, data.feature_names, recipe.image, phases, about)
    study = Study(out, results, pooled.predictions(), model)
    trained = next(fit.job.split.train for fit in fits if fit.phase)
    with threadpool_limits(1):
        rows = data.table[0, trained[:: 1 + len(trained) // _VERIFIED_ROWS]]
        folder.write_study(out, recipe, results, study.predictions, model, rows)
    return study


def check(
    cohort: Source,
    recipe: str | os.PathLike[str] | Recipe = "acos",
    *,
    classes: Sequence[str] | str | None = None,
    folds: int | str | None = None,
    jobs: int | None = None,
    test: Source | None = None,
    quiet: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Reads every file and finds what `run` would refuse or note, without fitting anything.

    Unless `folds` is given, the result's `folds` is as many as the rarest class allows, up to the recipe's.
    """
    terminal = Terminal(quiet)
    recipe = load_recipe(recipe, validation={"folds": folds}, cohort=reading | {"classes": classes})
    data = take_in(cohort, test, recipe, worker_count(jobs), terminal, checking=True)
    usual, rarest = (
        recipe.validation.folds,
        int(patients_per_class(data.labels, data.patients, len(data.classes)).min()),
    )
    if folds is None and usual != "loso" and FEWEST_TO_TRAIN < rarest < usual:
        recipe = load_recipe(recipe, validation={"folds": rarest})
        data.notes.append(f"The rarest class has too few patients for {usual} folds. Pass --folds {rarest} to `run`.")
    cut = _cut_and_tell(data, recipe, terminal)
    summary = {
        "classes": data.classes,
        "cohort": describe_cohort(data),
        "folds": None if cut.given else recipe.validation.folds,
    }
    return summary | list_irregularities(data, cut)


def _cut_and_tell(data: Dataset, recipe: Recipe, terminal: Terminal) -> Folds:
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
