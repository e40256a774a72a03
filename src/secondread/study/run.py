"""A whole study."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from secondread import __version__, cluster
from secondread.bundle.model import Model
from secondread.cohort.reading import Source
from secondread.deep.runtime import Embedder
from secondread.evaluation.intervals import Estimate
from secondread.evaluation.metrics import plain_scores
from secondread.output import require_writable
from secondread.parallel import worker_count
from secondread.recipes.loading import DEFAULT, feature_sections
from secondread.recipes.schema import Recipe
from secondread.report.page import render
from secondread.study import breakdown, folder
from secondread.study.audit.run import Achieved, run_audit
from secondread.study.dataset import Dataset, study_digest
from secondread.study.fit import Fit
from secondread.study.fitting import fit_folds
from secondread.study.folds import Folds, cut_folds
from secondread.study.illustrating import evidence_maps, illustrate
from secondread.study.intake import open_cohort, take_in
from secondread.study.leaky import inflated_scores
from secondread.study.planning import planned
from secondread.study.requirements import require_usable
from secondread.study.results import Pooled
from secondread.study.sites import saved_sites
from secondread.study.summary import describe_cohort, list_irregularities, tell
from secondread.study.verdict import verdict_of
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
    scheduler: str | None = None,
    test: Source | None = None,
    features: str | None = None,
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    mask_labels: str | None = None,
    mask_name: str | None = None,
    sensitivity: float | None = None,
    coverage: float | None = None,
    audit: bool | None = None,
    leaky: bool | None = None,
    pictures: bool | None = None,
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
        **feature_sections(
            features, backbone, weights, recipe or DEFAULT, mask_labels=mask_labels, mask_name=mask_name
        ),
        "certainty": {"sensitivity": sensitivity, "coverage": coverage},
        "audit": {"enabled": audit, "leaky": leaky},
        "report": {"pictures": pictures},
        "cohort": reading | {"classes": classes},
    }
    cases, recipe = open_cohort(cohort, recipe, budget, **sections)
    of_images = {"backbone": backbone, "weights": weights, "mask_labels": mask_labels, "mask_name": mask_name}
    require_usable(cases, [cohort, test], of_images | {"features": features}, reading)
    with cluster.connected(scheduler, terminal.say):
        data = take_in(cases, test, recipe, jobs, terminal).narrowed(recipe.selection)
    recipe, plan = planned(recipe, data)
    tell(data, terminal)
    for step in plan:
        terminal.say(f"Plan: {step['choice']}. {step['reason']}")
    cut = cut_folds(data, recipe)
    terminal.notes(cut.notes)
    identity = study_digest(recipe, data)
    with folder.claimed(out, identity, overwrite, terminal) as destination:
        with cluster.connected(scheduler, terminal.say), terminal.progress("Fitting", 100) as advance:
            fits = fit_folds(data, cut, recipe, jobs, lambda share: advance(100 * share), out=out)
        with threadpool_limits(1):
            pooled, saved = Pooled(data, cut, fits), next(fit for fit in fits if fit.panels)
            correlations = breakdown.influence(data, pooled, saved)
            results = {
                "format": RESULTS_FORMAT,
                "version": __version__,
                "study": identity,
                "classes": data.classes,
                "cohort": describe_cohort(data, cut),
                "validation": {"given_split": cut.given, "folds": len(cut.repeats[0]), "repeats": len(cut.repeats)},
                "plan": plan,
                **list_irregularities(data, cut.notes),
                **pooled.scores(saved),
                "certainty": breakdown.certainty(data, pooled, recipe),
                "subgroups": breakdown.by_group(data, pooled, recipe),
                "influential": breakdown.most_influential(data, correlations),
            }
            achieved = _achieved(data, pooled, saved, results["metrics"]["auc"])
            with cluster.connected(scheduler if recipe.audit.leaky else None, terminal.say):
                results |= _audited(data, cut, fits, recipe, achieved, jobs, terminal)
            results["verdict"] = verdict_of(results)
            study = Study(out, results, pooled.predictions(), _model(data, saved, recipe, results))
            table, trained = (saved.network or data).table[0], saved.split.train
            places = evidence_maps(data, study.model, table, correlations)
            shown = illustrate(data, pooled, recipe, places is not None)
            pages = render(results, pooled.labels, pooled.judged.probabilities, recipe, places, shown)
            rows = table[trained[:: 1 + len(trained) // _VERIFIED_ROWS]]
            folder.write_study(destination, recipe, results, study.predictions, study.model, rows, pages)
    return study


def _achieved(data: Dataset, pooled: Pooled, saved: Fit, auc: Estimate | None) -> Achieved:
    held = pooled.held(data.labels[pooled.cases], pooled.verdict).probabilities
    probabilities = np.zeros((len(held), len(data.cases), len(data.classes)))
    probabilities[:, pooled.cases] = held
    within = plain_scores(saved.inner.labels, *saved.judged_within()[:2])
    return Achieved(auc["value"] if auc else None, probabilities, within["auc"])


def _audited(
    data: Dataset, cut: Folds, fits: list[Fit], recipe: Recipe, achieved: Achieved, jobs: int, terminal: Terminal
) -> dict[str, Any]:
    results: dict[str, Any] = {"audit": None, "findings": [], "leaky": None}
    if recipe.audit.enabled:
        terminal.say("Auditing ...")
        results["audit"], results["findings"] = run_audit(data, cut, achieved, recipe.validation.seed, jobs)
    if recipe.audit.leaky:
        terminal.say("Running again in the leaky order ...")
        results["leaky"] = inflated_scores(data, cut, fits, recipe, jobs)
    return results


def _model(data: Dataset, saved: Fit, recipe: Recipe, results: dict[str, Any]) -> Model:
    kept = ("cohort", "validation", "metrics", "per_class", "certainty", "findings", "verdict")
    about = {key: results[key] for key in kept}
    network = recipe.network.shareable()
    shared = recipe.model_copy(update={"network": network})
    about["recipe"] = shared.model_dump(mode="json", exclude={"cohort": True, "report": True})
    return Model(
        data.classes,
        data.features,
        data.feature_names,
        recipe.image,
        data.modalities,
        saved.panels or [],
        saved.rule,
        about,
        Embedder(saved.network.graph, network) if saved.network else data.embedder,
        saved.limits(),
        saved.neighbourhoods,
        data.clinical,
        saved_sites(data, saved.split.train, saved.harmoniser, recipe.cohort.site) if saved.harmoniser else None,
        recipe.cohort.series,
        bool(data.modalities) and any(scan.mask for scan in data.cases[0].scans),
    )
