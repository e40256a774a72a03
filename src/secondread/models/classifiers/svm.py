"""Support vector machines on the shared Gram matrix, one against the rest.

Products and distances are means over the features, so one grid suits any number of them.
"""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from secondread.models.classifiers.base import Arrays, Classifier, one_against_the_rest
from secondread.models.rows import Rows, Training

Gamma = Annotated[float, Field(gt=0, le=1e3)]
Degree = Annotated[int, Field(ge=1, le=5)]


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
        # Without a limit, a steep kernel on classes that overlap can keep the solver going for hours.
        machine = SVC(C=self.C, kernel="precomputed", max_iter=max(20_000, 100 * len(labels)), random_state=seed)

        def fit(members: np.ndarray) -> tuple[np.ndarray, float]:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                machine.fit(kernel, members, weights)
            return np.bincount(machine.support_, machine.dual_coef_[0], len(labels)), machine.intercept_[0]

        return one_against_the_rest(labels, training.classes, len(labels), fit)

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
        return radial(rows, self.gamma)


class PolynomialSVM(SVM):
    title = "Polynomial SVM"
    space = {"gamma": [0.25, 1], "C": [0.1, 1, 10]}
    gamma: Gamma = 1.0
    degree: Degree = 3

    def similarity(self, rows: Rows) -> np.ndarray:
        return _power(self.gamma * rows.products + 1, self.degree)


class AnySVM(SVM):
    """With the kernels and gammas of scikit-learn's `SVC`."""

    title = "SVM"
    space = {"kernel": ["linear", "rbf"], "C": [0.1, 1, 10]}
    kernel: Literal["linear", "rbf", "poly", "sigmoid"] = "rbf"
    gamma: Literal["scale", "auto"] = "scale"
    degree: Degree = 3

    def similarity(self, rows: Rows) -> np.ndarray:
        if self.kernel == "linear":
            return rows.products * rows.basis.shape[1]
        gamma = 1 / (float(rows.basis.var(dtype=np.float64)) or 1) if self.gamma == "scale" else 1
        if self.kernel == "rbf":
            return radial(rows, gamma)
        return _power(gamma * rows.products, self.degree) if self.kernel == "poly" else np.tanh(gamma * rows.products)


def radial(rows: Rows, gamma: float) -> np.ndarray:
    kernel = -gamma * rows.distances
    return np.exp(kernel, out=kernel)


def _power(base: np.ndarray, degree: int) -> np.ndarray:
    kernel = base.copy()
    for _ in range(degree - 1):  # many times faster than a power
        kernel *= base
    return kernel.clip(-1e25, 1e25, out=kernel)  # libsvm keeps it in float32
