"""What a classifier is: its settings, a way to fit them, and a way to score with what was fitted."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from secondread.models.rows import Rows, Training
from secondread.settings import Settings

Arrays = dict[str, np.ndarray]


class Classifier(Settings):
    """The fields are the hyperparameters. What is fitted is plain arrays, so it is saved without pickle
    and scored by the same code before and after.

    scikit-learn is imported inside `fit`, because prediction does without it.
    """

    title: ClassVar[str]
    space: ClassVar[dict[str, list[Any]]]
    """The values searched when a recipe gives none."""
    uses_basis: ClassVar[bool] = False
    gives_shares: ClassVar[bool] = False
    """Whether its scores estimate each class's probability, so that a fusion can take them as they are."""

    @classmethod
    def is_whole(cls, setting: str) -> bool:
        return setting in cls.model_fields and cls.model_fields[setting].annotation is int

    @abstractmethod
    def fit(self, training: Training, seed: int) -> Arrays: ...

    @abstractmethod
    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        """Rows by classes; the highest score is the classifier's vote."""


def scores_of(fitted: Sequence[tuple[Classifier, Arrays]], rows: Rows) -> list[np.ndarray]:
    """Each classifier's. They share each chunk's kernels, and memory does not grow with the rows times the basis."""
    by_chunk = ([classifier.scores(arrays, chunk) for classifier, arrays in fitted] for chunk in rows.chunks())
    return [np.vstack(parts) for parts in zip(*by_chunk, strict=True)]


def one_against_the_rest(
    labels: np.ndarray, classes: int, width: int, fit: Callable[[np.ndarray], tuple[np.ndarray, float]]
) -> Arrays:
    """A linear score for each class, from a function that fits one to its members. Of two, the first stays 0."""
    coefficients, intercepts = np.zeros((width, classes)), np.zeros(classes)
    for label in range(int(classes == 2), classes):
        members = labels == label
        if members.all() or not members.any():
            intercepts[label] = 1 if members.any() else -1
        else:
            coefficients[:, label], intercepts[label] = fit(members)
    return {"coefficients": coefficients, "intercepts": intercepts}


def highest(scores: np.ndarray) -> np.ndarray:
    """The best class of each row. A tie goes to the later, more severe one."""
    return scores.shape[-1] - 1 - scores[..., ::-1].argmax(axis=-1)
