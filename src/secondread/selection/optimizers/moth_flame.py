"""Moth-flame optimisation (Mirjalili 2015), on the unit cube."""

import numpy as np

from secondread.selection.search import Moves, fittest


def moth_flame(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    x = rng.random((agents, dimensions))
    flames, flame_costs = x[:0], np.empty(0)
    for t in range(1, iterations + 1):
        costs = yield x
        flames, flame_costs = fittest(np.vstack([flames, x]), np.append(flame_costs, costs), agents)
        x = move(x, flames, t, iterations, rng).clip(0, 1)
    yield x


def move(x: np.ndarray, flames: np.ndarray, t: int, T: int, rng: np.random.Generator) -> np.ndarray:
    N = len(x)
    burning = int(N - t * (N - 1) / T + 0.5)  # halves round up, as in MATLAB
    flame = flames[np.minimum(np.arange(N), burning - 1)]
    turn = 1 - (2 + t / T) * rng.random(x.shape)
    return flame + np.abs(flame - x) * np.exp(turn) * np.cos(2 * np.pi * turn)
