"""Scoring subsets with any scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.metrics import check_scoring

from secondread.evaluation.splits import Split


@dataclass(frozen=True)
class EstimatorScorer:
    """A subset's error is 1 minus its mean score over the splits."""

    estimator: Any
    scoring: Any
    X: np.ndarray
    y: np.ndarray
    splits: list[Split]
    jobs: int

    def errors(self, masks: np.ndarray) -> np.ndarray:
        scorer = check_scoring(self.estimator, self.scoring)
        tasks = (delayed(_mean_score)(self.estimator, scorer, self.X[:, m], self.y, self.splits) for m in masks)
        scores = np.array(Parallel(self.jobs)(tasks), float)
        if not np.isfinite(scores).all():
            raise ValueError(f"The scoring {self.scoring!r} is undefined on a split. Does a test part lack a class?")
        return 1 - scores


def _mean_score(estimator: Any, scorer: Any, X: np.ndarray, y: np.ndarray, splits: list[Split]) -> float:
    return float(np.mean([scorer(clone(estimator).fit(X[a], y[a]), X[b], y[b]) for a, b in splits]))
