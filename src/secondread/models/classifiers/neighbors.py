"""k nearest neighbours. Euclidean distances come from the shared Gram matrix."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training


class NearestNeighbors(Classifier):
    title = "k-NN"
    space = {"neighbors": [1, 3, 5, 7, 9, 11, 13, 15]}
    uses_basis = True
    neighbors: PositiveInt = 5
    weights: Literal["uniform", "distance"] = "uniform"
    metric: Literal["euclidean", "manhattan", "chebyshev"] = "euclidean"

    def fit(self, training: Training, seed: int) -> Arrays:
        return {"ballots": np.diag(training.class_weights(training.basis_labels))[training.basis_labels]}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        nearest = rows.kernel(self.metric, lambda rows: np.argsort(self._distances(rows), axis=1, kind="stable"))
        nearest = nearest[:, : self.neighbors]
        ballots = fitted["ballots"][nearest]
        if self.weights == "distance":
            distances = np.take_along_axis(self._distances(rows), nearest, axis=1)
            ballots /= np.maximum(distances, 1e-6 * distances[:, -1:] + 1e-100)[..., None]
        return ballots.sum(axis=1) / ballots.sum(axis=(1, 2))[:, None]

    def _distances(self, rows: Rows) -> np.ndarray:
        if self.metric == "euclidean":
            return np.sqrt(np.maximum(rows.distances, 0))
        from scipy.spatial.distance import cdist

        return cdist(rows.values, rows.basis, "cityblock" if self.metric == "manhattan" else "chebyshev")
