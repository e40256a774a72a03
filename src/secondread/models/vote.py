"""A majority vote of fitted classifiers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secondread.models.calibration import probabilities
from secondread.models.classifiers.base import Arrays, Classifier, highest
from secondread.models.rows import Rows

_CHUNK = 1024


class Verdict(NamedTuple):
    """A class for each row, and a probability for each row and class."""

    predicted: np.ndarray
    probabilities: np.ndarray


class Ballots(NamedTuple):
    vote: Verdict
    voters: dict[str, Verdict]


@dataclass(frozen=True)
class Voter:
    classifier: Classifier
    fitted: Arrays
    sigmoids: np.ndarray
    votes: bool
    """False for one that the search over voters left out. It is still scored, for the voters' table."""


@dataclass(frozen=True)
class Vote:
    voters: dict[str, Voter]
    basis: np.ndarray

    def ballots(self, values: np.ndarray) -> Ballots:
        scores: dict[str, list[np.ndarray]] = {name: [] for name in self.voters}
        for start in range(0, len(values), _CHUNK):
            rows = Rows(values[start : start + _CHUNK], self.basis)
            for name, voter in self.voters.items():
                scores[name].append(voter.classifier.scores(voter.fitted, rows))
        verdicts = {}
        for name, voter in self.voters.items():
            joined = np.vstack(scores[name])
            verdicts[name] = Verdict(highest(joined), probabilities(joined, voter.sigmoids))
        counted = [verdicts[name] for name, voter in self.voters.items() if voter.votes]
        mean = np.mean([verdict.probabilities for verdict in counted], axis=0)
        winners = majority(np.array([verdict.predicted for verdict in counted]), mean.shape[1])
        return Ballots(Verdict(winners, mean), verdicts)


def majority(votes: np.ndarray, classes: int) -> np.ndarray:
    """`votes` is voters by rows. A tie goes to the later class."""
    return highest((votes[..., None] == np.arange(classes)).sum(axis=0))
