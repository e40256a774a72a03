"""Support vector machines on the shared Gram matrix, one against the rest.

Products and distances are means over the features, so one grid suits any number of them.
"""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training

Gamma = Annotated[float, Field(gt=0, le=1e3)]


class SVM(Classifier):
    uses_basis = True
    C: Annotated[float, Field(gt=0, le=1e5)] = 1.0

    @abstractmethod
    def similarity(self, rows: Rows) -> np.ndarray: ...

    def _kernel(self, rows: Rows) -> np.ndarray:
        return rows.kernel((self.title, self.model_dump(exclude={"C"})), self.similarity)

    def fit(self, training: Training, seed: int) -> Arrays:
        from sklearn import config_context
        from sklearn.svm import SVC

        labels, kernel = training.basis_labels, self._kernel(training.basis)
        weights = training.class_weights(labels)[labels]
        coefficients, intercepts = np.zeros((len(labels), training.classes)), np.zeros(training.classes)
        for label in range(int(training.classes == 2), training.classes):
            members = labels == label
            if members.all() or not members.any():
                intercepts[label] = 1 if members.any() else -1
                continue
            with config_context(assume_finite=True, skip_parameter_validation=True):
                machine = SVC(C=self.C, kernel="precomputed", random_state=seed).fit(kernel, members, weights)
            coefficients[machine.support_, label], intercepts[label] = (machine.dual_coef_[0], machine.intercept_[0])
        return {"coefficients": coefficients, "intercepts": intercepts}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        return self._kernel(rows) @ fitted["coefficients"] + fitted["intercepts"]


class LinearSVM(SVM):
    title = "Linear SVM"
    space = {"C": [0.3, 1, 3, 10]}

    def similarity(self, rows: Rows) -> np.ndarray:
        return rows.products


class RadialSVM(SVM):
    title = "RBF SVM"
    space = {"gamma": [0.25, 0.5, 1], "C": [0.5, 2, 8]}
    gamma: Gamma = 1.0

    def similarity(self, rows: Rows) -> np.ndarray:
        kernel = -self.gamma * rows.distances
        return np.exp(kernel, out=kernel)


class PolynomialSVM(SVM):
    title = "Polynomial SVM"
    space = {"gamma": [0.25, 1], "C": [0.1, 1, 10]}
    gamma: Gamma = 1.0
    degree: Annotated[int, Field(ge=1, le=5)] = 3

    def similarity(self, rows: Rows) -> np.ndarray:
        base = self.gamma * rows.products + 1
        kernel = base.copy()
        for _ in range(self.degree - 1):  # many times faster than a power
            kernel *= base
        return kernel
