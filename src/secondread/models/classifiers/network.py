"""A neural network with one hidden layer of tanh units."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training


class Network(Classifier):
    title = "Neural network"
    space = {"alpha": [0.1, 10]}
    alpha: NonNegativeFloat = 1.0
    """The L2 penalty."""
    units: Annotated[int, Field(ge=1, le=4096)] = 10
    steps: Annotated[int, Field(ge=1, le=100_000)] = 60
    """Adam takes at least this many, in whole passes over the rows."""

    def fit(self, training: Training, seed: int) -> Arrays:
        from sklearn import config_context
        from sklearn.neural_network import MLPClassifier

        count, width = training.values.shape
        batch = min(200, count)
        passes = max(2, -(-self.steps // -(-count // batch)))
        # No pass improves by this much, so training ends after a set number of them, without a warning.
        length = {"tol": 1e30, "n_iter_no_change": passes - 1, "max_iter": passes + 2}
        # Adam moves each weight by the rate, so a unit's input moves in proportion to the width.
        rate = min(0.03, 0.1 / width**0.5)
        network = MLPClassifier(
            (self.units,),
            "tanh",
            alpha=self.alpha,
            batch_size=batch,
            learning_rate_init=rate,
            random_state=seed,
            **length,
        )
        present = np.unique(training.labels)
        weights = training.class_weights(training.labels)[training.labels].astype(training.values.dtype)
        # A wide network fits its rows before its biases have moved, so start midway between the classes.
        centre = weights @ training.values / weights.sum()
        with config_context(assume_finite=True, skip_parameter_validation=True):
            network.fit(training.values - centre, training.labels, sample_weight=weights)
        output, offset = np.zeros((self.units, training.classes)), np.full(training.classes, -30.0)
        offset[present] = 0
        if len(present) > 1:
            outputs = present[-network.n_outputs_ :]  # two classes have one output, for the second
            output[:, outputs], offset[outputs] = network.coefs_[1], network.intercepts_[1]
        hidden = network.coefs_[0].astype(np.float64)
        return {"hidden": hidden, "bias": network.intercepts_[0] - centre @ hidden, "output": output, "offset": offset}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        return np.tanh(rows.values @ fitted["hidden"] + fitted["bias"]) @ fitted["output"] + fitted["offset"]
