"""Scoring subsets with any scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import cross_val_score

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
        options = {"scoring": self.scoring, "cv": self.splits, "error_score": "raise"}
        tasks = (delayed(cross_val_score)(self.estimator, self.X[:, mask], self.y, **options) for mask in masks)
        scores = np.array([by_split.mean() for by_split in Parallel(self.jobs)(tasks)])
        if not np.isfinite(scores).all():
            raise ValueError(f"The scoring {self.scoring!r} is undefined on a split. Does a test part lack a class?")
        return 1 - scores
