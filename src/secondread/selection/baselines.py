"""The plain selectors that a swarm has to beat."""

import warnings
from collections.abc import Callable

import numpy as np

from secondread.evaluation.splits import Split
from secondread.selection.search import Cost

STEPS = 12
Ladder = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a table and its labels to masks, from the strictest to the most lenient."""


def anova(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns with the highest F statistic, from one up to half of them."""
    from sklearn.feature_selection import f_classif

    with warnings.catch_warnings(action="ignore"):  # a constant column has no F, and goes last
        strength = np.nan_to_num(f_classif(X.astype(np.float64), y)[0], nan=-1)
    sizes = np.geomspace(1, max(1, X.shape[1] / 2), STEPS).round()
    return np.argsort(np.argsort(-strength, kind="stable")) < sizes[:, None]


def lasso(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns that the lasso uses for any class against the rest, as its penalty falls to a twentieth."""
    from sklearn.linear_model import lasso_path
    from sklearn.preprocessing import StandardScaler

    X, masks = np.asfortranarray(StandardScaler().fit_transform(X)), np.zeros((STEPS, X.shape[1]), bool)
    classes = np.unique(y)
    for label in classes[int(len(classes) == 2) :]:
        target = ((y == label) - np.mean(y == label)).astype(X.dtype)
        if first := np.abs(target @ X).max() / len(X):
            penalties = first * np.geomspace(0.95, 0.05, STEPS)
            masks |= lasso_path(X, target, alphas=penalties, precompute=False, tol=1e-3)[1].T != 0
    masks[~masks.any(axis=1), 0] = True
    return masks


LADDERS: dict[str, Ladder] = {"anova": anova, "lasso": lasso}
BASELINES = ["none", "random", *LADDERS]


def random_subset(columns: int, rng: np.random.Generator) -> np.ndarray:
    """Half of them: what a swarm starts from."""
    return rng.permutation(columns) < (columns + 1) // 2


def best_step(
    ladder: Ladder, X: np.ndarray, y: np.ndarray, splits: list[Split], cost_on: Callable[[Split], Cost]
) -> np.ndarray:
    """Chooses the step by the swarms' cost. Each split's masks come from its own training rows."""
    costs = sum(len(s.test) * cost_on(s)(ladder(X[s.train], y[s.train])) for s in splits if len(s.test))
    return ladder(X, y)[np.argmin(costs)]
