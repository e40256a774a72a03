"""What our scikit-learn estimators share: their reading of `y`, `groups`, `cv` and `random_state`."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from secondread.evaluation.splits import Split, inner_folds


class Problem(NamedTuple):
    X: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    splits: list[Split]
    rng: np.random.Generator


def read_problem(estimator: Any, X: Any, y: Any, groups: Any) -> Problem:
    """An integer `cv` respects `groups`, unlike scikit-learn's."""
    finite = "allow-nan" if get_tags(estimator).input_tags.allow_nan else True
    X, y = validate_data(estimator, X, y, dtype=[np.float64, np.float32], order="C", ensure_all_finite=finite)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has only one class; at least two are needed.")
    check_consistent_length(y, groups)
    rng = np.random.default_rng(check_random_state(estimator.random_state).randint(2**31))
    cv: Any = 5 if estimator.cv is None else estimator.cv
    if isinstance(cv, Integral):
        if cv < 2:
            raise ValueError(f"cv must be at least 2, not {cv}.")
        patients = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        splits = inner_folds(labels, patients, int(cv), rng)
    else:
        pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
        splits = [Split(np.asarray(train), np.asarray(test)) for train, test in pairs]
    if not splits or not all(len(split.train) for split in splits):
        raise ValueError("cv leaves nothing to train on: it needs at least two groups.")
    if groups is not None:
        ids = np.asarray(groups)
        if any(np.isin(ids[test], ids[train]).any() for train, test in splits):
            raise ValueError("cv puts a group on both sides of a split. Give an integer, or a splitter by group.")
    return Problem(X, labels, classes, splits, rng)
