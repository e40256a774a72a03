"""What a classifier is: its settings, a way to fit them, and a way to score with what was fitted."""

from abc import abstractmethod
from typing import ClassVar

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
    space: ClassVar[dict[str, list[float]]]
    """The values searched when a recipe gives none. The last key varies fastest."""
    uses_basis: ClassVar[bool] = False

    @abstractmethod
    def fit(self, training: Training, seed: int) -> Arrays: ...

    @abstractmethod
    def scores(self, fitted: Arrays, rows: Rows) -> np.ndarray:
        """Rows by classes; the highest score is the classifier's vote."""


def highest(scores: np.ndarray) -> np.ndarray:
    """The best class of each row. A tie goes to the later, more severe one."""
    return scores.shape[-1] - 1 - scores[..., ::-1].argmax(axis=-1)
