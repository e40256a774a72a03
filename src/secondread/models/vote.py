"""Fitted classifiers, and their majority vote."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from secondread.models.calibration import fit_sigmoids, own_scale, probabilities
from secondread.models.classifiers.base import Arrays, Classifier, highest, scores_of
from secondread.models.rows import Rows, mean_squares

if TYPE_CHECKING:
    from secondread.models.tuning import InnerFolds, Trial


class Verdict(NamedTuple):
    """A class for each row, and a probability for each row and class."""

    predicted: np.ndarray
    probabilities: np.ndarray


Ballots = dict[str, Verdict]


class Voter(NamedTuple):
    classifier: Classifier
    fitted: Arrays
    sigmoids: np.ndarray

    def verdict(self, scores: np.ndarray) -> Verdict:
        return Verdict(highest(scores), probabilities(scores, self.sigmoids))


@dataclass(frozen=True)
class Voters:
    """Classifiers fitted to one table. `basis` is what its SVMs and k-NN compare new rows with."""

    members: dict[str, Voter]
    basis: np.ndarray

    @classmethod
    def fit(cls, inner: "InnerFolds", trials: "dict[str, Trial]", fused: bool = False) -> Self:
        """Refits each tuned classifier on all rows, and calibrates it on its out-of-fold scores.

        Shares that are to be `fused` keep their own scale: on a small cohort, a sigmoid each adds only noise.
        """
        members = {
            name: Voter(
                one.classifier,
                inner.fit(one.classifier, inner.training),
                own_scale(one.scores.shape[1])
                if fused and one.classifier.gives_shares
                else fit_sigmoids(one.scores, inner.truth, inner.weights, len(inner.splits) == 1),
            )
            for name, one in trials.items()
        }
        basis = inner.training.basis.values
        return cls(members, basis if any(one.classifier.uses_basis for one in members.values()) else basis[:0].copy())

    @cached_property
    def _lengths(self) -> np.ndarray:
        return mean_squares(self.basis)

    def ballots(self, values: np.ndarray) -> Ballots:
        scores = scores_of([voter[:2] for voter in self.members.values()], Rows(values, self.basis, self._lengths))
        return {name: voter.verdict(own) for (name, voter), own in zip(self.members.items(), scores, strict=True)}


def merged(panels: Iterable[Ballots]) -> Ballots:
    """One phase's ballots, from those of its panels."""
    return {name: verdict for ballots in panels for name, verdict in ballots.items()}


def tally(verdicts: Sequence[Verdict], ties_by_probability: bool = False) -> Verdict:
    """The majority's class, and the mean probabilities. A tie goes to the later class."""
    mean = np.mean([verdict.probabilities for verdict in verdicts], axis=0)
    votes = sum(verdict.predicted[:, None] == np.arange(mean.shape[1]) for verdict in verdicts)
    return Verdict(highest(votes + 0.5 * mean * ties_by_probability), mean)
