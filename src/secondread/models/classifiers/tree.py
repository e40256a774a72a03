"""A Gini decision tree.

scikit-learn sorts every column again at every node. Sorting once for all nodes and leaf sizes is over
ten times faster on thousands of columns, where the tree would otherwise take most of a study's time.
"""

import numpy as np
from pydantic import PositiveInt

from secondread.kernel import kernel
from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.rows import Rows, Training


class Tree(Classifier):
    title = "Decision tree"
    space = {"leaf_size": [4, 16, 64]}
    leaf_size: PositiveInt = 1

    def fit(self, training: Training, seed: int) -> Arrays:
        labels, columns = training.labels.astype(np.uint32), training.columns
        weights = training.class_weights(training.labels)
        column, threshold, left, shares = [], [], [], []
        waiting = [training.sorted_rows]
        while waiting:
            order = waiting.pop(0)
            totals = np.bincount(labels[order[0]], minlength=training.classes) * weights
            best, size = 0, 0
            if np.count_nonzero(totals) > 1:
                best, size = _best_split(order, columns, labels, weights, totals, self.leaf_size, totals.copy())
            shares.append(totals / totals.sum())
            column.append(best)
            left.append(len(shares) + len(waiting) if size else 0)  # the right child follows the left
            threshold.append(columns[best, order[best, size - 1 : size + 1]].mean(dtype=np.float64) if size else 0.0)
            if size:
                goes_left = np.zeros(len(labels), np.uint8)
                goes_left[order[best, :size]] = 1
                lower, upper = (np.empty(len(order) * n + 1, np.uint32) for n in (size, order.shape[1] - size))
                _divide(order.ravel(), goes_left, lower, upper)
                waiting += [child[:-1].reshape(len(order), -1) for child in (lower, upper)]
        return {
            "column": np.array(column),
            "threshold": np.array(threshold),
            "left": np.array(left),
            "shares": np.array(shares),
        }

    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        node = np.zeros(len(rows.values), int)
        # Children come after their parents, so every step goes down.
        while (inner := np.flatnonzero(fitted["left"][node] > node)).size:
            at = node[inner]
            node[inner] = fitted["left"][at] + (rows.values[inner, fitted["column"][at]] > fitted["threshold"][at])
        return fitted["shares"][node]


@kernel
def _best_split(
    order: np.ndarray,
    columns: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    leaf_size: int,
    left: np.ndarray,
) -> tuple[int, int]:
    """The column, and how many rows go left (0 for no split).

    Gini impurity is lowest where the sum over both sides of (sum of squared class weights) / weight is highest.
    """
    whole, whole_squares = 0.0, 0.0
    for total in totals:
        whole += total
        whole_squares += total * total
    best, best_column, best_size = 0.0, 0, 0
    for column in range(len(order)):
        rows = order[column]
        for label in range(len(left)):
            left[label] = 0
        weight, left_squares, right_squares = 0.0, 0.0, whole_squares
        for i in range(len(rows) - leaf_size):
            label = labels[rows[i]]
            step, before = weights[label], left[label]
            left[label] = before + step
            weight += step
            left_squares += step * (2 * before + step)
            right_squares -= step * (2 * (totals[label] - before) - step)
            purity, scale = (left_squares * (whole - weight) + right_squares * weight, weight * (whole - weight))
            if purity > best * scale and i + 1 >= leaf_size and columns[column, rows[i]] < columns[column, rows[i + 1]]:
                best, best_column, best_size = purity / scale * (1 + 1e-12), column, i + 1
    return best_column, best_size


@kernel
def _divide(order: np.ndarray, goes_left: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    """Writes each row to both sides and advances one, to avoid a branch; hence one spare place in each."""
    low, high = np.uint64(0), np.uint64(0)
    for row in order:
        lower[low], upper[high] = row, row
        low += goes_left[row]
        high += np.uint64(1) - goes_left[row]
