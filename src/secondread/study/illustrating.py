"""Gathering the pictures of a study's pages."""

import re

import numpy as np

from secondread.bundle.model import Model
from secondread.bundle.predictions import referred
from secondread.cohort.case import Case
from secondread.evaluation.splits import sample_rows
from secondread.features.portraits import portrait
from secondread.imaging.files import read_image
from secondread.imaging.preparation import resize
from secondread.recipes.schema import Recipe
from secondread.report.page import Illustrations, Mistake
from secondread.study.dataset import Dataset
from secondread.study.results import Pooled

_MISTAKES, _AVERAGED, _HEATED = 8, 32, 12
_SIDE = 256
_BLOCK = re.compile(r"hog_r(\d+)_c(\d+)_")


def illustrate(data: Dataset, pooled: Pooled, recipe: Recipe, with_mean: bool) -> Illustrations:
    """Returns what the private page shows of single cases. Without `report.pictures`, it only names them."""
    mean = None
    if recipe.report.pictures and with_mean:
        sample = sample_rows(data.labels, _AVERAGED, np.random.default_rng(0))
        mean = np.mean([resize(_grey(data.cases[i], recipe), _SIDE, _SIDE) for i in sample], axis=0)
    return Illustrations(
        _mistakes(data, pooled, recipe), mean, _shape(data, recipe) if recipe.report.pictures else None
    )


def _mistakes(data: Dataset, pooled: Pooled, recipe: Recipe) -> list[Mistake]:
    """The most confident, those not referred first, and one for each patient."""
    judged, labels = pooled.judged, pooled.labels
    sureness = judged.probabilities[np.arange(len(labels)), judged.predicted]
    wrong = [row for row in np.lexsort((-sureness, referred(judged))) if judged.predicted[row] != labels[row]]
    firsts = np.sort(np.unique(data.patients[pooled.rows[wrong]], return_index=True)[1])[:_MISTAKES]
    return [
        Mistake(
            data.cases[pooled.rows[row]].name,
            data.classes[labels[row]],
            data.classes[judged.predicted[row]],
            float(sureness[row]),
            float(judged.thresholds[row]),
            bool(referred(judged)[row]),
            portrait(data.cases[pooled.rows[row]], data.features, recipe.image, bool(data.modalities), _SIDE)
            if data.features and recipe.report.pictures
            else b"",
        )
        for row in (wrong[first] for first in firsts)
    ]


def evidence_maps(
    data: Dataset, model: Model, table: np.ndarray, correlations: np.ndarray | None
) -> tuple[str, np.ndarray] | None:
    """A map over the image for each class: from the features that have a place or else from the network's heat maps.

    `table` has the saved model's features.
    """
    if not data.features or data.modalities:
        return None
    blocks = {i: (int(m[1]), int(m[2])) for i, name in enumerate(data.feature_names) if (m := _BLOCK.match(name))}
    if blocks and correlations is not None:
        rows, columns = np.array(list(blocks.values())).T
        squares = np.zeros((rows.max() + 1, columns.max() + 1, len(data.classes)))
        np.add.at(squares, (rows, columns), correlations[list(blocks)] ** 2)
        return "gradients", np.sqrt(squares).transpose(2, 0, 1)
    if not model.embedder:
        return None
    painter, maps = model.painter(), []
    for label in range(len(data.classes)):
        members = np.flatnonzero(data.labels == label)
        chosen = members[:: 1 + len(members) // _HEATED]
        maps.append(np.mean([painter.maps(data.cases[i], table[i], label)[0][1] for i in chosen], axis=0))
    return "network", np.array(maps)


def _grey(case: Case, recipe: Recipe) -> np.ndarray:
    return recipe.image.grey(read_image(str(case.file)))


def _shape(data: Dataset, recipe: Recipe) -> tuple[str, dict[int, np.ndarray]] | None:
    """The first case's name, and its largest piece rebuilt through rising degrees."""
    if not data.features or not any(name.endswith("sh_0") for name in data.feature_names):
        return None
    from secondread.features.volumes import rebuilt_shape

    return data.cases[0].name, rebuilt_shape(data.cases[0].scans, data.features, recipe.image)
