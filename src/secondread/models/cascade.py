"""Phases that peel the classes off in order, from healthy to most severe, and the two ways to vote over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secondread.models.calibration import side_with
from secondread.models.classifiers.base import highest
from secondread.models.scaling import Scaler
from secondread.models.vote import Ballots, Verdict, Voters, tally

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
class Panel:
    """Voters of one phase that share a scaling and a selection of features."""

    scaler: Scaler
    voters: Voters
    view: np.ndarray | None = None
    """The table's columns that it is given, if not all."""

    def ballots(self, table: np.ndarray, rows: np.ndarray) -> Ballots:
        if self.view is not None:
            table, rows = table[np.ix_(rows, self.view)], np.arange(len(rows))
        return self.voters.ballots(self.scaler.transform(table, rows))


@dataclass(frozen=True)
class Rule:
    """How the ballots of all phases make one verdict."""

    phases: list[Outcomes]
    voting: list[list[str]]
    """The voters of each phase."""
    by_pairs: bool
    """If so, the nth voters of all phases form a cascade, and the cascades vote. If not, each phase votes."""
    fused: bool = False
    """If so, the highest mean probability wins, and not the majority."""

    def phase_verdicts(self, ballots: Sequence[Ballots]) -> list[Verdict]:
        pairs = zip(ballots, self.voting, strict=True)
        verdicts = [tally([cast[name] for name in names], self.by_pairs) for cast, names in pairs]
        return [Verdict(highest(mean), mean) for _, mean in verdicts] if self.fused else verdicts

    def decide(self, ballots: Sequence[Ballots]) -> Verdict:
        if self.by_pairs:
            chains = zip(*self.voting, strict=True)
            verdict = tally([through(self.phases, ballots, chain) for chain in chains], ties_by_probability=True)
        else:
            verdict = combine(self.phases, self.phase_verdicts(ballots))
        return Verdict(verdict.predicted, side_with(verdict.probabilities, verdict.predicted))


def through(phases: Sequence[Outcomes], ballots: Sequence[Ballots], chain: Sequence[str]) -> Verdict:
    """The verdict of a cascade with one named voter in each phase."""
    return combine(phases, [cast[name] for cast, name in zip(ballots, chain, strict=True)])


def combine(phases: Sequence[Outcomes], verdicts: Sequence[Verdict]) -> Verdict:
    """A row takes the first single class that it is voted into; probabilities multiply along the way."""
    rows, classes = len(verdicts[0].predicted), sum(map(len, phases[0]))
    predicted, chances = np.zeros(rows, int), np.ones((rows, classes))
    for outcomes, verdict in reversed(list(zip(phases, verdicts, strict=True))):
        for outcome, members in enumerate(outcomes):
            chances[:, members] *= verdict.probabilities[:, [outcome]]
            if len(members) == 1:
                predicted[verdict.predicted == outcome] = members[0]
    return Verdict(predicted, chances)
