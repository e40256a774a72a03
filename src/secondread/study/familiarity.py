"""The views in which a training part learns what its cases are like."""

import numpy as np

from secondread.evaluation.splits import sample_rows
from secondread.models.novelty import LOOK, MOST_ANCHORS, Neighbourhood
from secondread.study.dataset import Dataset

_PLACED = ["hog", "grid"]  # thousands of features in which noise and blanks lie near the middle


def neighbourhoods(data: Dataset, table: np.ndarray, train: np.ndarray, share: float) -> dict[str, Neighbourhood]:
    """A fine-tuned network's features are of no use here: it has learned to put any picture near some class."""
    if not share:
        return {}
    rows = train[sample_rows(data.labels[train], MOST_ANCHORS, np.random.default_rng(0))]
    families = [*_PLACED, "embedding", "stages"] * bool(data.features) + ["clinical"] * bool(data.clinical.levels)
    views = {} if data.pictures else data.names.views(families)
    known = {
        name: Neighbourhood.fit(table, view, rows, data.patients, share)
        for name, view in views.items()
        if name not in _PLACED
    }
    if (look := data.clues.get(LOOK)) is not None:
        known[LOOK] = Neighbourhood.fit(look, np.arange(look.shape[1]), rows, data.patients, share)
    return known
