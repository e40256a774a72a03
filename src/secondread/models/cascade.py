"""Phases that peel the classes off in order, from healthy to most severe."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secondread.models.calibration import side_with
from secondread.models.scaling import Scaler
from secondread.models.vote import Ballots, Verdict, Vote

Outcomes = list[list[int]]
"""What a phase chooses between. Each outcome is a set of classes."""


def plan(classes: int, cascade: bool) -> list[Outcomes]:
    if not cascade:
        return [[[label] for label in range(classes)]]
    return [[[label], list(range(label + 1, classes))] for label in range(classes - 1)]


def outcome_of(labels: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """-1 for a class that an earlier phase takes."""
    result = np.full(len(labels), -1)
    for outcome, members in enumerate(outcomes):
        result[np.isin(labels, members)] = outcome
    return result


@dataclass(frozen=True)
class Phase:
    outcomes: Outcomes
    scaler: Scaler
    """Also picks out the selected columns."""
    vote: Vote

    def ballots(self, table: np.ndarray, rows: np.ndarray) -> Ballots:
        return self.vote.ballots(self.scaler.transform(table, rows))


def combine(phases: Sequence[Outcomes], verdicts: Sequence[Verdict]) -> Verdict:
    """A row takes the first single class that it is voted into; probabilities multiply along the way."""
    rows, classes = len(verdicts[0].predicted), sum(map(len, phases[0]))
    predicted, chances = np.zeros(rows, int), np.ones((rows, classes))
    for outcomes, verdict in reversed(list(zip(phases, verdicts, strict=True))):
        for outcome, members in enumerate(outcomes):
            chances[:, members] *= verdict.probabilities[:, [outcome]]
            if len(members) == 1:
                predicted[verdict.predicted == outcome] = members[0]
    return Verdict(predicted, side_with(chances, predicted))
