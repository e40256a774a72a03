"""A decision tree, and forests that average many."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from secondread.models.classifiers.base import Arrays
from secondread.models.classifiers.forest import Depth, Forest, Planted, Trees, joined
from secondread.models.classifiers.growing import Growth, Targets, grow
from secondread.models.rows import Training


def classification_tree(
    training: Training, weights: np.ndarray, growth: Growth, rng: np.random.Generator
) -> tuple[Planted, np.ndarray]:
    """A tree whose scores are each leaf's class shares, and each row's leaf."""
    targets = Targets(training.labels.astype(np.uint32), weights, weights)
    if training.classes == 2 and not growth.entropy:  # Gini impurity is then the squared error of the 0/1 label
        targets = Targets(0 * targets.slots, weights * training.labels, weights)
    nodes, leaves = grow(training, targets, growth, rng)
    cells = leaves * training.classes + training.labels
    totals = np.bincount(cells, weights, len(nodes.left) * training.classes).reshape(-1, training.classes)
    return (nodes, totals / (totals.sum(axis=1, keepdims=True) + 1e-300)), leaves


class Grown(Forest):
    criterion: Literal["gini", "entropy"] = "gini"
    depth: Depth = 1000
    leaf_size: PositiveInt = 1

    def _growth(self, tried: int, random_cut: bool) -> Growth:
        return Growth(self.depth, self.leaf_size, tried, self.criterion == "entropy", random_cut)


class Tree(Grown):
    title = "Decision tree"
    space = {"leaf_size": [4, 16, 64]}
    splitter: Literal["best", "random"] = "best"

    def fit(self, training: Training, seed: int) -> Arrays:
        growth = self._growth(training.values.shape[1], self.splitter == "random")
        return joined([classification_tree(training, training.weights, growth, np.random.default_rng(seed))[0]])


class RandomForest(Grown):
    """Each node chooses among the square root of the columns."""

    title = "Random forest"
    space = {"leaf_size": [1, 4]}
    gives_shares = True
    extreme: ClassVar[bool] = False
    trees: Trees = 100

    def fit(self, training: Training, seed: int) -> Arrays:
        rng, (count, width) = np.random.default_rng(seed), training.values.shape
        growth, trees = self._growth(math.isqrt(width), self.extreme), []
        for _ in range(self.trees):
            drawn = 1 if self.extreme else np.bincount(rng.integers(count, size=count), minlength=count)
            (nodes, shares), _leaves = classification_tree(training, training.weights * drawn, growth, rng)
            trees.append((nodes, shares / self.trees))
        return joined(trees)


class ExtraTrees(RandomForest):
    """Random cuts, in place of bootstrap samples."""

    title = "Extra trees"
    extreme = True
