"""Runs an optimiser against a cost, and keeps the books for it."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

Moves = Generator[np.ndarray, np.ndarray, None]
"""Yields a population, a row per agent, and is sent each row's cost. A value over 0.5 keeps its feature."""

Optimizer = Callable[[int, int, int, np.random.Generator], Moves]
"""Takes the numbers of agents, dimensions and iterations."""

Cost = Callable[[np.ndarray], np.ndarray]
"""Of each mask."""


class Leader(NamedTuple):
    position: np.ndarray
    cost: float


def leader(positions: np.ndarray, costs: np.ndarray, earlier: Leader | None = None) -> Leader:
    """The best so far. Among equals, the earlier stays."""
    return earlier if earlier and earlier.cost <= costs.min() else Leader(positions[costs.argmin()], float(costs.min()))


def fittest(positions: np.ndarray, costs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `count`, in order, repeated if there are fewer."""
    order = np.resize(np.argsort(costs, kind="stable"), count)
    return positions[order], costs[order]


def chase(move: Callable[..., np.ndarray], x: np.ndarray, iterations: int, rng: np.random.Generator) -> Moves:
    """Every agent moves about the best position so far, with a reach that falls from 2 to 0."""
    best = leader(x, (yield x))
    for t in range(1, iterations + 1):
        x = move(x, best.position, 2 * (1 - t / iterations), rng).clip(0, 1)
        best = leader(x, (yield x), best)


def search(moves: Moves, cost: Cost) -> Iterator[Leader]:
    """The best subset so far, after each population. No subset is scored twice, and the empty one never."""
    known: dict[bytes, float] = {}
    best, worst = None, 1.0
    positions = next(moves)
    while True:
        masks = positions > 0.5
        filled = np.count_nonzero(masks, axis=1) > 0
        if best is None and not filled.any():
            masks[0, positions[0].argmax()] = filled[0] = True
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        if new := {key: row for row, key in enumerate(keys) if key not in known and filled[row]}:
            found = cost(masks[list(new.values())])
            known.update(zip(new, found.tolist(), strict=True))
            worst = max(worst, found.max())
        costs = np.array([known.get(key, 2 * worst) for key in keys])
        best = leader(masks, costs, best)
        yield best
        try:
            positions = moves.send(costs)
        except StopIteration:
            return


def capped(moves: Moves, most: int, rng: np.random.Generator) -> Moves:
    """An agent that keeps too many features loses its weakest. They become 0 in place, so that the optimiser
    goes on from what was scored."""
    positions = next(moves)
    while True:
        for agent in np.flatnonzero((positions > 0.5).sum(axis=1) > most):
            weakest = np.lexsort((rng.random(positions.shape[1]), positions[agent]))[:-most]
            positions[agent, weakest[positions[agent, weakest] > 0.5]] = 0
        costs = yield positions
        try:
            positions = moves.send(costs)
        except StopIteration:
            return
