"""Neural networks with one hidden layer."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training

Units = Annotated[int, Field(ge=1, le=4096)]
_ACTIVATIONS: dict[str, Any] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "logistic": lambda x: (1 + np.tanh(x / 2)) / 2,
}


class Network(Classifier):
    activation: Literal["tanh", "relu", "logistic"] = "tanh"
    alpha: NonNegativeFloat = 1.0
    """The L2 penalty."""
    units: Units = 10

    def _train(self, training: Training, axes: np.ndarray | None, seed: int, **options: Any) -> Arrays:
        """Trains on the rows' coordinates along `axes`, if given, and folds those back into the weights."""
        from sklearn import config_context
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier((self.units,), self.activation, alpha=self.alpha, random_state=seed, **options)
        weights = training.weights.astype(np.float32)
        # A wide network fits its rows before its biases have moved, so start midway between the classes.
        centre = weights @ training.values / weights.sum()
        values = training.values - centre
        with config_context(assume_finite=True, skip_parameter_validation=True):
            network.fit(values if axes is None else values @ axes, training.labels, sample_weight=weights)
        present = np.unique(training.labels)
        output, offset = np.zeros((self.units, training.classes)), np.full(training.classes, -30.0)
        offset[present] = 0
        if len(present) > 1:
            outputs = present[-network.n_outputs_ :]  # two classes have one output, for the second
            output[:, outputs], offset[outputs] = network.coefs_[1], network.intercepts_[1]
        hidden = (network.coefs_[0] if axes is None else axes @ network.coefs_[0]).astype(np.float64)
        return {"hidden": hidden, "bias": network.intercepts_[0] - centre @ hidden, "output": output, "offset": offset}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        hidden = _ACTIVATIONS[self.activation](rows.values @ fitted["hidden"] + fitted["bias"])
        return hidden @ fitted["output"] + fitted["offset"]


class SmallNetwork(Network):
    title = "Neural network"
    space = {"alpha": [0.1, 10]}
    steps: Annotated[int, Field(ge=1, le=100_000)] = 60
    """Adam takes at least this many, in whole passes over the rows."""

    def fit(self, training: Training, seed: int) -> Arrays:
        count, width = training.values.shape
        passes = -(-self.steps // -(-count // 200))
        # Adam moves each weight by the rate, so a unit's input moves in proportion to the width.
        rate = min(0.03, 0.1 / width**0.5)
        return self._train(training, None, seed, learning_rate_init=rate, max_iter=passes, n_iter_no_change=passes)


class Perceptron(Network):
    """scikit-learn's `MLPClassifier`, with its defaults."""

    title = "MLP"
    space = {"units": [32, 128]}
    activation: Literal["tanh", "relu", "logistic"] = "relu"
    alpha: NonNegativeFloat = 1e-4
    units: Units = 100
    solver: Literal["adam", "sgd", "lbfgs"] = "adam"
    schedule: Literal["constant", "adaptive", "invscaling"] = "constant"

    def fit(self, training: Training, seed: int) -> Arrays:
        # The data can only teach weights within the span of the rows. With few rows that is far fewer weights.
        count, width = training.values.shape
        axes = np.linalg.qr(training.values.T)[0] if 2 * count < width else None
        return self._train(training, axes, seed, solver=self.solver, learning_rate=self.schedule)
