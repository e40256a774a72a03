"""Swarm feature selection as a scikit-learn transformer."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from secondread.errors import listed
from secondread.evaluation.estimators import read_problem
from secondread.selection.optimizers import OPTIMIZERS
from secondread.selection.scorer import SubsetScorer
from secondread.selection.search import Optimizer, search


class SwarmSelector(SelectorMixin, BaseEstimator):
    """Keeps the subset with the lowest (1 - size_weight) x k-NN error + size_weight x share of features kept.

    The features are taken as given, so put a scaler first. `cv` is a number of folds, which respects
    `groups`; or a splitter; or a list of (train, test) index arrays. `balanced` weighs the classes equally
    in the error. `scorer` replaces k-NN: given X, y and the splits, it returns an object with `errors(masks)`.

    After `fit`, `support_` marks the kept features, `cost_` is their cost, and `history_` is the best
    cost after the first population and after each iteration.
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
        n_jobs: int | None = 1,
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

    def fit(self, X: Any, y: Any, groups: Any = None, *, progress: Callable[[float], None] | None = None) -> Self:
        """`progress` is called with each share of the work as it is done."""
        optimizer = OPTIMIZERS.get(self.optimizer) if isinstance(self.optimizer, str) else self.optimizer
        if optimizer is None:
            raise ValueError(f"There is no optimizer '{self.optimizer}'. Choose from {listed(list(OPTIMIZERS))}.")
        check_scalar(self.agents, "agents", Integral, min_val=1)
        check_scalar(self.iterations, "iterations", Integral, min_val=0)
        check_scalar(self.size_weight, "size_weight", Real, min_val=0, max_val=1)
        X, labels, _, splits, rng = read_problem(self, X, y, groups)
        neighbors = min(self.neighbors, *(len(split.train) for split in splits))
        nearest = partial(SubsetScorer, neighbors=neighbors, n_jobs=self.n_jobs, balanced=self.balanced)
        scorer = (self.scorer or nearest)(X, labels, splits)

        def cost(masks: np.ndarray) -> np.ndarray:
            return (1 - self.size_weight) * scorer.errors(masks) + self.size_weight * masks.mean(axis=1)

        history = []
        for best in search(optimizer(self.agents, X.shape[1], self.iterations, rng), cost):
            history.append(best.cost)
            if progress:
                progress(1 / (self.iterations + 1))
        self.support_, self.cost_ = best
        self.history_ = np.array(history)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
