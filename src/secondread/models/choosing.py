"""Choosing who votes, from the inner out-of-fold ballots of one training part."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from secondread.models.cascade import Outcomes, Rule, outcome_of, through
from secondread.models.decision import Decision
from secondread.models.rows import class_weights
from secondread.models.vote import Ballots, Verdict, tally


def choose_rule(phases: list[Outcomes], ballots: Sequence[Ballots], labels: np.ndarray, decision: Decision) -> Rule:
    """`ballots` has a row for each of `labels`, in every phase."""
    if decision.vote == "pairs":
        chains = _best_pairs(phases, ballots, labels, decision)
        return Rule(phases, [list(names) for names in zip(*chains, strict=True)], by_pairs=True)
    voting = [
        _best_subset(cast, outcome_of(labels, outcomes), decision.balance) if decision.choose_voters else list(cast)
        for outcomes, cast in zip(phases, ballots, strict=True)
    ]
    return Rule(phases, voting, by_pairs=False, fused=decision.vote == "fusion")


def _best_subset(ballots: Ballots, truth: np.ndarray, balance: bool) -> list[str]:
    """The largest, among equals. Rows whose truth is -1 are of another phase."""
    weights = np.zeros(len(truth))
    weights[truth >= 0] = class_weights(truth[truth >= 0], truth.max() + 1, balance)[truth[truth >= 0]]

    def merit(subset: tuple[str, ...]) -> float:
        return round(float(weights @ (tally([ballots[name] for name in subset]).predicted == truth)), 9)

    return list(max((s for size in range(len(ballots), 0, -1) for s in combinations(ballots, size)), key=merit))


def _best_pairs(
    phases: list[Outcomes], ballots: Sequence[Ballots], truth: np.ndarray, decision: Decision
) -> list[tuple[str, ...]]:
    """Adds, one at a time, the pair that most improves the vote's accuracy, and then its Brier score.

    A pair's second classifier serves every phase after the first.
    """
    chains = dict.fromkeys((first, *[second] * (len(phases) - 1)) for first, second in decision.candidate_pairs())
    verdicts = {chain: through(phases, ballots, chain) for chain in chains}
    classes = sum(map(len, phases[0]))
    weights, ideal = class_weights(truth, classes, decision.balance)[truth], np.eye(classes)[truth]

    def merit(verdict: Verdict) -> tuple[float, float]:
        brier = weights @ ((verdict.probabilities - ideal) ** 2).sum(axis=1)
        return round(float(weights @ (verdict.predicted == truth)), 9), -round(float(brier), 9)

    chosen: list[tuple[str, ...]] = []
    while len(chosen) < min(decision.pairs_kept, len(chains)):
        voting = [verdicts[chain] for chain in chosen]
        others = (chain for chain in chains if chain not in chosen)
        chosen.append(max(others, key=lambda chain: merit(tally([*voting, verdicts[chain]], ties_by_probability=True))))
    return chosen
