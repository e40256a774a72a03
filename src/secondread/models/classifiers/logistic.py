"""Logistic regression, one class against the rest."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from secondread.models.classifiers.base import Arrays, Classifier, one_against_the_rest
from secondread.models.rows import Rows, Training


class Logistic(Classifier):
    title = "Logistic regression"
    space = {"C": [0.01, 0.1, 1, 10]}
    C: PositiveFloat = 1.0
    solver: Literal["lbfgs", "liblinear"] = "lbfgs"

    def fit(self, training: Training, seed: int) -> Arrays:
        from sklearn.linear_model import LogisticRegression

        values = training.values.astype(np.float64)

        def fit(members: np.ndarray) -> tuple[np.ndarray, float]:
            line = LogisticRegression(C=self.C, solver=self.solver, random_state=seed).fit(
                values, members, training.weights
            )
            return line.coef_[0], line.intercept_[0]

        return one_against_the_rest(training.labels, training.classes, values.shape[1], fit)

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        return rows.values @ fitted["coefficients"] + fitted["intercepts"]
