"""The papers' order of steps, on request, to show how much it inflates a score. No model comes of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from secondread.evaluation.metrics import plain_scores
from secondread.evaluation.splits import Split, patient_folds
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.fit import Fit
from secondread.study.fitting import fit_folds
from secondread.study.folds import Folds

_MOST_FOLDS = 10


def inflated_scores(data: Dataset, folds: Folds, fits: list[Fit], recipe: Recipe, jobs: int) -> dict[str, Any]:
    """Augments, selects and chooses the voters on all cases, and only then splits, by row and not by patient.

    A given split stays as it is, and so do the folds of a fine-tuned network, whose features exist only for them.
    """
    rows = _as_rows(data)
    if data.pictures:
        parts = [
            (replace(rows, table=fit.network.table), [fit.split]) for fit in fits if fit.repeat == 1 and fit.network
        ]
    elif folds.given:
        train, test = folds.repeats[0][0]
        parts = [(rows, [Split((train + len(data.cases) * np.arange(len(data.table))[:, None]).ravel(), test)])]
    else:
        count, rng = min(len(folds.repeats[0]), _MOST_FOLDS), np.random.default_rng(recipe.validation.seed)
        parts = [(rows, patient_folds(rows.labels, rows.patients, count, rng))]
    scored = []
    for part, splits in parts:
        everything = Folds([[Split(np.arange(len(part.cases)), np.arange(0))]], True, [])
        (seen,) = fit_folds(part, everything, recipe, jobs, lambda share: None, saving=False)
        for fit in fit_folds(
            part, Folds([splits], folds.given, []), recipe, jobs, lambda share: None, saving=False, settled=seen
        ):
            scored.append((part.labels[fit.split.test], *fit.judged()[:2]))
    return {"inflated": True, "metrics": plain_scores(*map(np.concatenate, zip(*scored, strict=True)))}


def _as_rows(data: Dataset) -> Dataset:
    """Every image and every augmented copy as a patient of its own."""
    versions, count, width = data.table.shape
    return replace(
        data,
        cases=data.cases * versions,
        labels=np.tile(data.labels, versions),
        patients=np.arange(versions * count),
        table=data.table.reshape(1, -1, width),
        clues={name: np.tile(clue, (versions, 1)) for name, clue in data.clues.items()},
        pictures=None,
    )
