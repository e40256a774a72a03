"""k nearest neighbours, on the shared Gram matrix."""

import numpy as np
from pydantic import PositiveInt

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training


class NearestNeighbors(Classifier):
    title = "k-NN"
    space = {"neighbors": [1, 3, 5, 7, 9, 11, 13, 15]}
    uses_basis = True
    neighbors: PositiveInt = 5

    def fit(self, training: Training, seed: int) -> Arrays:
        return {"ballots": np.diag(training.class_weights(training.basis_labels))[training.basis_labels]}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        votes = fitted["ballots"][rows.by_distance[:, : self.neighbors]].sum(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)
