"""AdaBoost and gradient boosting."""

import numpy as np
from pydantic import PositiveInt

from secondread.models.classifiers.base import Arrays
from secondread.models.classifiers.forest import Depth, Forest, Planted, Rate, Trees, constant, for_class, joined
from secondread.models.classifiers.growing import Growth, Targets, grow
from secondread.models.classifiers.tree import classification_tree
from secondread.models.rows import Training


class AdaBoost(Forest):
    """SAMME (Zhu, Zou, Rosset and Hastie 2009), with stumps."""

    title = "AdaBoost"
    space = {"rate": [0.1, 1]}
    trees: Trees = 50
    rate: Rate = 1.0

    def fit(self, training: Training, seed: int) -> Arrays:
        rng, classes, stump = np.random.default_rng(seed), training.classes, Growth(1, 1, training.values.shape[1])
        logs, trees, total = np.log(training.weights), list[Planted](), 0.0
        for _ in range(self.trees):
            weights = np.maximum(np.exp(logs - logs.max()), 1e-15)
            (nodes, shares), leaves = classification_tree(training, weights, stump, rng)
            votes = shares.argmax(axis=1)
            wrong = votes[leaves] != training.labels
            error = weights @ wrong / weights.sum()
            useful = 0 < error < 1 - 1 / classes
            if useful or not error or not trees:
                say = self.rate * np.log((1 - error) / error * (classes - 1)) if useful else 1.0
                trees.append((nodes, say * np.eye(classes)[votes]))
                logs, total = logs + say * wrong, total + say
            if not useful:
                break
        return joined([(nodes, scores / (total or 1)) for nodes, scores in trees])


class GradientBoosting(Forest):
    """Friedman's (2001): each tree fits the residuals, and each leaf takes a Newton step on the log loss."""

    title = "Gradient boosting"
    space = {"rate": [0.03, 0.3]}
    trees: Trees = 100
    depth: Depth = 3
    rate: Rate = 0.1
    leaf_size: PositiveInt = 1

    def fit(self, training: Training, seed: int) -> Arrays:
        rng, classes, weights = np.random.default_rng(seed), training.classes, training.weights
        growth, truth = Growth(self.depth, self.leaf_size, training.values.shape[1]), np.eye(classes)[training.labels]
        prior = np.log(weights @ truth / weights.sum() + 1e-15)
        scores, trees, slots = np.tile(prior, (len(truth), 1)), [constant(prior)], np.zeros(len(truth), np.uint32)
        rate = self.rate * (1 if classes == 2 else (classes - 1) / classes)
        for _ in range(self.trees):
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            for label in range(int(classes == 2), classes):
                p = chances[:, label]
                amounts = weights * (truth[:, label] - p)
                nodes, leaves = grow(training, Targets(slots, amounts, weights), growth, rng)
                slope, curvature = (np.bincount(leaves, x, len(nodes.left)) for x in (amounts, weights * p * (1 - p)))
                steps = rate * np.clip(slope / (curvature + 1e-100), -1e3, 1e3)  # a high rate would diverge
                scores[:, label] += steps[leaves]
                trees.append((nodes, for_class(steps, label, classes)))
        return joined(trees)
