"""A fine-tuned network's own verdict. The features are its class scores, for one bag of pictures after another."""

import numpy as np

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training


class Head(Classifier):
    title = "The network's own head"
    space = {}

    def fit(self, training: Training, seed: int) -> Arrays:
        return {"classes": np.array(training.classes)}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        return rows.values.reshape(len(rows.values), -1, int(fitted["classes"])).mean(axis=1, dtype=np.float64)
