"""From a classifier's scores to probabilities, by Platt's sigmoid on inner out-of-fold scores."""

import numpy as np


def fit_sigmoids(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, held_out: bool = False) -> np.ndarray:
    """A slope and an intercept for each class. With the weights that the classifier had, the probabilities
    agree with its votes, and a fold's class balance cannot shift them.

    A single `held_out` part may be a handful of cases, so each side then also gets one imaginary case of the other.
    """
    from sklearn.linear_model import LogisticRegression

    margins = _margins(scores)
    sigmoids = np.zeros((2, scores.shape[1]))
    for label in range(scores.shape[1] == 2, scores.shape[1]):
        members, margin = labels == label, margins[:, label]
        sigmoids[1, label] = np.log((weights @ members + 0.5) / (weights @ ~members + 0.5))
        # Scores that point the wrong way are taken to say nothing.
        if members.any() and not members.all() and margin[members].mean() > margin[~members].mean() + 1e-9:
            centre, spread = margin.mean(), margin.std()
            rows = [(margin - centre) / spread, members, weights]
            if held_out:
                doubts = [[rows[0][members].mean(), rows[0][~members].mean()], [False, True], [weights.mean()] * 2]
                rows = [np.append(*pair) for pair in zip(rows, doubts, strict=True)]
            line = LogisticRegression(C=10, solver="newton-cholesky").fit(rows[0][:, None], *rows[1:])
            slope = line.coef_[0, 0] / spread
            sigmoids[:, label] = slope, line.intercept_[0] - slope * centre
    if scores.shape[1] == 2:
        sigmoids[:, 0] = sigmoids[0, 1], -sigmoids[1, 1]
    return sigmoids


def own_scale(classes: int) -> np.ndarray:
    """The sigmoids that leave two classes' shares as they are, near a half."""
    return np.array([[2.0] * classes, [0.0] * classes])


def probabilities(scores: np.ndarray, sigmoids: np.ndarray) -> np.ndarray:
    each = 1 / (1 + np.exp(-np.clip(sigmoids[0] * _margins(scores) + sigmoids[1], -30, 30)))
    return each / each.sum(axis=1, keepdims=True)


def side_with(chances: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """The nearest probabilities in which each row's winner leads.

    Where a vote overrules the mean probability, the winner is levelled with the classes above it.
    """
    rows = np.arange(len(chances))
    own = chances[rows, winners]
    others = chances.copy()
    others[rows, winners] = 0
    pooled = (own[:, None] + np.cumsum(-np.sort(-others, axis=1), axis=1)) / np.arange(2, chances.shape[1] + 2)
    level = np.maximum(own, pooled.max(axis=1))
    result = np.minimum(others, level[:, None] * (1 - 1e-6))
    result[rows, winners] = level
    return result / result.sum(axis=1, keepdims=True)


def _margins(scores: np.ndarray) -> np.ndarray:
    """Each class's lead over the best of the others."""
    second, first = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return scores - np.where(scores == first, second, first)
