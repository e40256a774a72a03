"""Gaussian naive Bayes."""

import numpy as np
from pydantic import PositiveFloat

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training


class NaiveBayes(Classifier):
    title = "Naive Bayes"
    space = {"smoothing": [1e-3, 1]}
    smoothing: PositiveFloat = 1e-3
    """Added to every variance, as a share of the largest."""

    def fit(self, training: Training, seed: int) -> Arrays:
        counts = np.bincount(training.labels, minlength=training.classes)
        means, variances = np.zeros((2, training.classes, training.values.shape[1]))
        for label in np.flatnonzero(counts):
            members = training.values[training.labels == label]
            means[label], variances[label] = members.mean(axis=0), members.var(axis=0)
        shares = counts / counts.sum()
        overall = shares @ (variances + (means - shares @ means) ** 2)
        priors = shares * training.class_weights(training.labels)
        return {"means": means, "variances": variances + self.smoothing * (overall.max() or 1), "priors": priors}

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        values, means, variances = rows.values.astype(np.float64), fitted["means"], fitted["variances"]
        misfit = (values * values) @ (1 / variances).T - 2 * values @ (means / variances).T
        misfit += (means**2 / variances + np.log(variances)).sum(axis=1)
        # Log posteriors, as the posteriors themselves round to 0 and 1 over thousands of features.
        return np.log(np.maximum(fitted["priors"], 1e-300)) - misfit / 2
