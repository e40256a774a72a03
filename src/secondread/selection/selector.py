"""Swarm feature selection as a scikit-learn transformer."""

import time
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted

from secondread.errors import listed
from secondread.evaluation.estimators import read_problem
from secondread.evaluation.splits import Split
from secondread.parallel import worker_count
from secondread.selection.estimator_scorer import EstimatorScorer
from secondread.selection.optimizers import OPTIMIZERS
from secondread.selection.scorer import SubsetScorer
from secondread.selection.search import Cost, Optimizer, capped, search


class SwarmSelector(SelectorMixin, BaseEstimator):
    """Keeps the subset with the lowest (1 - size_weight) x error + size_weight x share of features kept.

    The features are taken as given, so put a scaler first. `cv` is a number of folds, which respects
    `groups`; or a splitter; or a list of (train, test) index arrays.

    The error is k-NN's, pooled over the splits; `balanced` weighs the classes equally in it. With an
    `estimator`, or a `scoring` other than accuracy and balanced accuracy, it is 1 minus scikit-learn's mean
    score, which is far slower. `scorer` replaces both: given X, y and the splits, it returns an object with
    `errors(masks)`.

    No subset has more than `max_features`. The search ends early after `patience` iterations without a gain,
    or with the first population that ends after `time_limit` seconds.

    After `fit`, `support_` marks the kept features and `cost_` is their cost. `history_` and `sizes_` are the
    best cost and its number of features after the first population and each of `n_iter_` iterations.
    `evaluations_` counts the distinct subsets scored.
    """

    def __init__(
        self,
        optimizer: str | Optimizer = "aquila",
        agents: int = 15,
        iterations: int = 20,
        cv: Any = 5,
        random_state: Any = 0,
        neighbors: int = 5,
        size_weight: float = 0.01,
        balanced: bool = False,
        scorer: Callable[..., Any] | None = None,
        n_jobs: int | None = None,
        *,
        estimator: Any = None,
        scoring: Any = None,
        max_features: int | None = None,
        patience: int | None = None,
        time_limit: float | None = None,
        device: Any = "auto",
    ) -> None:
        self.optimizer = optimizer
        self.agents = agents
        self.iterations = iterations
        self.cv = cv
        self.random_state = random_state
        self.neighbors = neighbors
        self.size_weight = size_weight
        self.balanced = balanced
        self.scorer = scorer
        self.n_jobs = n_jobs
        self.estimator = estimator
        self.scoring = scoring
        self.max_features = max_features
        self.patience = patience
        self.time_limit = time_limit
        self.device = device

    def fit(self, X: Any, y: Any, groups: Any = None, *, progress: Callable[[float], None] | None = None) -> Self:
        """`progress` is called with each share of the work as it is done."""
        started, optimizer = time.monotonic(), self._checked_optimizer()
        X, labels, classes, splits, rng = read_problem(self, X, y, groups)
        cost_of, self.evaluations_ = self.cost_function(X, labels if self.scorer else classes[labels], splits), 0

        def cost(masks: np.ndarray) -> np.ndarray:
            self.evaluations_ += len(masks)
            return cost_of(masks)

        moves = optimizer(self.agents, X.shape[1], self.iterations, rng)
        history, sizes = [], []
        for best in search(capped(moves, self.max_features, rng) if self.max_features else moves, cost):
            history.append(best.cost)
            sizes.append(best.position.sum())
            if progress:
                progress(1 / (self.iterations + 1))
            stalled = self.patience and len(history) > self.patience and history[-1 - self.patience] == best.cost
            if stalled or (self.time_limit and time.monotonic() - started > self.time_limit):
                break
        self.support_, self.cost_ = best
        self.history_, self.sizes_, self.n_iter_ = np.array(history), np.array(sizes), len(history) - 1
        return self

    def cost_function(self, X: np.ndarray, y: np.ndarray, splits: list[Split]) -> Cost:
        """What the search minimises."""
        scorer = self._scorer(X, y, splits)
        return lambda masks: (1 - self.size_weight) * scorer.errors(masks) + self.size_weight * masks.mean(axis=1)

    def _checked_optimizer(self) -> Optimizer:
        check_scalar(self.agents, "agents", Integral, min_val=1)
        check_scalar(self.iterations, "iterations", Integral, min_val=0)
        check_scalar(self.neighbors, "neighbors", Integral, min_val=1)
        check_scalar(self.size_weight, "size_weight", Real, min_val=0, max_val=1)
        for name, kind in (("max_features", Integral), ("patience", Integral), ("time_limit", Real)):
            if (limit := getattr(self, name)) is not None:
                check_scalar(limit, name, kind, min_val=0, include_boundaries="neither")
        if self.scorer and (self.estimator is not None or self.scoring):
            raise ValueError("scorer replaces estimator and scoring. Give one or the other.")
        optimizer = OPTIMIZERS.get(self.optimizer) if isinstance(self.optimizer, str) else self.optimizer
        if optimizer is None:
            raise ValueError(f"There is no optimizer '{self.optimizer}'. Choose from {listed(list(OPTIMIZERS), 20)}.")
        return optimizer

    def _scorer(self, X: np.ndarray, y: np.ndarray, splits: list[Split]) -> Any:
        if self.scorer:
            return self.scorer(X, y, splits)
        neighbors = min(self.neighbors, *(len(split.train) for split in splits))
        scoring, estimator = self.scoring or ("balanced_accuracy" if self.balanced else None), self.estimator
        if estimator is None:
            if scoring in (None, "accuracy", "balanced_accuracy"):
                return SubsetScorer(X, y, splits, neighbors, self.n_jobs, scoring == "balanced_accuracy", self.device)
            from sklearn.neighbors import KNeighborsClassifier

            estimator = KNeighborsClassifier(neighbors)
        if isinstance(self.random_state, Integral):  # an estimator without a seed takes the selector's
            unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
            estimator = clone(estimator).set_params(**dict.fromkeys(unseeded, self.random_state))
        return EstimatorScorer(estimator, scoring, X, y, splits, worker_count(self.n_jobs))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        if self.estimator is not None:  # a pipeline's tags do not show that it imputes, so the estimator decides
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan or hasattr(
                self.estimator, "steps"
            )
        return tags
