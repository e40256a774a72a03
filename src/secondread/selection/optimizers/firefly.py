"""The firefly algorithm (Yang 2009), on the unit cube."""

import numpy as np

from secondread.selection.search import Moves, fittest

ALPHA, BETA_0, GAMMA = 0.5, 1.0, 1.0
BETA_MIN = 0.2  # without a floor, nothing attracts across many dimensions


def firefly(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    x = rng.random((agents, dimensions))
    for t in range(1, iterations + 1):
        x, costs = fittest(x, (yield x), agents)
        x = move(x, costs, ALPHA * (1e-4 / 0.9) ** (t / iterations), rng).clip(0, 1)
    yield x


def move(x: np.ndarray, costs: np.ndarray, alpha: float, rng: np.random.Generator) -> np.ndarray:
    """Each firefly flies towards each brighter one's old place in turn. `costs` are in rising order."""
    moved = x.copy()
    for brighter, cost in zip(x, costs, strict=True):
        dimmer = moved[np.searchsorted(costs, cost, "right") :]
        gap = brighter - dimmer
        beta = BETA_MIN + (BETA_0 - BETA_MIN) * np.exp(-GAMMA * (gap**2).sum(axis=1, keepdims=True))
        dimmer += beta * gap + alpha * (rng.random(dimmer.shape) - 0.5)
    return moved
