"""Runs an optimiser against a cost, and keeps the books for it."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

Moves = Generator[np.ndarray, np.ndarray, None]
"""Yields a population, a row per agent, and is sent each row's cost. A value over 0.5 keeps its feature."""

Optimizer = Callable[[int, int, int, np.random.Generator], Moves]
"""Takes the numbers of agents, dimensions and iterations."""

EMPTY_COST = 2.0  # worse than any subset's, which is at most 1


class Best(NamedTuple):
    mask: np.ndarray
    cost: float


def search(moves: Moves, cost: Callable[[np.ndarray], np.ndarray]) -> Iterator[Best]:
    """The best subset so far, after each population. No subset is scored twice."""
    known: dict[bytes, float] = {}
    best = None
    positions = next(moves)
    while True:
        masks = positions > 0.5
        if best is None and not masks.any():  # the empty subset must never win
            masks[0] = True
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        new = {key: row for row, key in enumerate(keys) if key not in known and masks[row].any()}
        if new:
            known.update(zip(new, cost(masks[list(new.values())]).tolist(), strict=True))
        costs = np.array([known.get(key, EMPTY_COST) for key in keys])
        if best is None or costs.min() < best.cost:
            best = Best(masks[costs.argmin()], float(costs.min()))
        yield best
        try:
            positions = moves.send(costs)
        except StopIteration:
            return
