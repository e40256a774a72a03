"""What all classifiers made of trees are fitted into: one table of nodes, whose leaves' values add up."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from secondread.models.classifiers.base import Arrays, Classifier
from secondread.models.classifiers.growing import Nodes
from secondread.models.rows import Rows

Trees = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=1_000_000)]
Rate = Annotated[float, Field(gt=0, le=1000)]
Planted = tuple[Nodes, np.ndarray]
"""A tree, and the score of each of its nodes for each class."""


class Forest(Classifier):
    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        node, row = np.tile(fitted["roots"], (len(rows.values), 1)), np.arange(len(rows.values))[:, None]
        for _ in range(len(fitted["left"])):
            goes_left = rows.values[row, fitted["column"][node]] <= fitted["threshold"][node]
            node, before = np.where(goes_left, fitted["left"][node], fitted["right"][node]), node
            if (node == before).all():
                break
        return fitted["values"][node].sum(axis=1)


def joined(trees: Sequence[Planted]) -> Arrays:
    sizes = [len(values) for _, values in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    column, threshold, left, right = (
        np.concatenate(parts) for parts in zip(*(nodes for nodes, _ in trees), strict=True)
    )
    shift, values = np.repeat(roots, sizes), np.vstack([values for _, values in trees])
    return {
        "roots": roots,
        "column": column,
        "threshold": threshold,
        "left": left + shift,
        "right": right + shift,
        "values": values,
    }


def constant(scores: np.ndarray) -> Planted:
    """A tree of one leaf."""
    return Nodes(np.zeros(1, int), np.zeros(1), np.zeros(1, int), np.zeros(1, int)), scores[None]


def for_class(values: np.ndarray, label: int, classes: int) -> np.ndarray:
    """The node scores of a tree that speaks for one class."""
    scores = np.zeros((len(values), classes))
    scores[:, label] = values
    return scores
