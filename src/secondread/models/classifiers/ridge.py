"""Kernel ridge regression on the classes' indicators: one linear system, with nothing to converge."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from secondread.kernel import fast_kernel
from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.classifiers.svm import Gamma, radial
from secondread.models.rows import Rows, Training


class Ridge(Classifier):
    title = "Ridge"
    space = {"penalty": [0.1, 1, 10]}
    uses_basis = gives_shares = True
    power: ClassVar[int] = 1
    """Of the weights on the values, so that each feature's part in any kernel grows with its weight squared."""
    penalty: Annotated[float, Field(ge=1e-4, le=1e6)] = 1.0
    focus: Annotated[float, Field(ge=0, le=4)] = 0.0
    """Each feature is weighted by its correlation with the class, to this power: a selection without a cut."""

    def similarity(self, rows: Rows) -> np.ndarray:
        return rows.products

    def fit(self, training: Training, seed: int) -> Arrays:
        from scipy.linalg import solve

        labels = training.basis_labels
        weights, targets = training.class_weights(labels)[labels], np.eye(training.classes)[labels]
        fitted = (
            {"emphasis": _correlations(training.basis.values, targets, weights) ** self.focus} if self.focus else {}
        )
        system = self._kernel(fitted, training.basis) + np.diag(self.penalty / weights)
        solved = solve(system.T, np.column_stack([targets, np.ones(len(labels))]), overwrite_a=True, assume_a="pos")
        intercepts = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()  # which the penalty leaves alone
        return fitted | {"coefficients": solved[:, :-1] - solved[:, -1:] * intercepts, "intercepts": intercepts}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        return self._kernel(fitted, rows) @ fitted["coefficients"] + fitted["intercepts"]

    def _kernel(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        if self.focus:
            emphasis = (fitted["emphasis"] / (np.sqrt(np.mean(fitted["emphasis"] ** 2)) or 1)) ** self.power
            basis = rows.basis * emphasis
            rows = Rows(basis if rows.values is rows.basis else rows.values * emphasis, basis)
        return self.similarity(rows)


class RadialRidge(Ridge):
    title = "RBF ridge"
    space = {"gamma": [0.25], "penalty": [0.1, 1]}
    gamma: Gamma = 0.25

    def similarity(self, rows: Rows) -> np.ndarray:
        return radial(rows, self.gamma)


class AdditiveRidge(Ridge):
    """Under the kernel of Manhattan distances, each feature adds a curve of its own, as in a sum of stumps."""

    title = "Additive ridge"
    space = {"penalty": [0.5, 2, 8]}
    power = 2

    def similarity(self, rows: Rows) -> np.ndarray:
        values, basis = (np.ascontiguousarray(side, np.float32) for side in (rows.values, rows.basis))
        distances = np.empty((len(values), len(basis)))
        _manhattan(values, basis, rows.values is rows.basis, distances)
        # The intercept absorbs any constant, and this one keeps the kernel positive definite.
        ranges = np.ptp(basis, axis=0).sum(dtype=np.float64)
        return (ranges - distances) / basis.shape[1]


@fast_kernel
def _manhattan(rows: np.ndarray, basis: np.ndarray, same: bool, out: np.ndarray) -> None:
    for start in range(0, len(basis), 8):  # so that these rows stay in the cache
        for i in range(start if same else 0, len(rows)):
            for j in range(start, min(start + 8, len(basis))):
                total = np.float32(0)
                for k in range(rows.shape[1]):
                    total += abs(rows[i, k] - basis[j, k])
                out[i, j] = total
                if same:
                    out[j, i] = total


def _correlations(values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column, the spread of its class means over its own spread."""
    totals, centred = weights @ targets, values - weights @ values / weights.sum()
    between = (((targets.T * weights) @ centred) ** 2 / np.maximum(totals, 1e-300)[:, None]).sum(axis=0)
    return np.sqrt(between / np.maximum(weights @ centred**2, 1e-12))
