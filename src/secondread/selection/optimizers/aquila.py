"""The Aquila optimiser (Abualigah et al. 2021), on the unit cube."""

from math import gamma, pi, sin

import numpy as np

from secondread.selection.search import Moves

ALPHA = DELTA = 0.1
BETA = 1.5
SIGMA = (gamma(1 + BETA) * sin(pi * BETA / 2) / (gamma((1 + BETA) / 2) * BETA * 2 ** ((BETA - 1) / 2))) ** (1 / BETA)


def aquila(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    x = rng.random((agents, dimensions))
    costs = yield x
    for t in range(1, iterations + 1):
        tried = move(x, x[costs.argmin()], t, iterations, rng).clip(0, 1)
        tried_costs = yield tried
        better = tried_costs < costs
        x, costs = np.where(better[:, None], tried, x), np.where(better, tried_costs, costs)


def move(x: np.ndarray, best: np.ndarray, t: int, T: int, rng: np.random.Generator) -> np.ndarray:
    def r() -> np.ndarray:
        return rng.random((len(x), 1))

    mean = x.mean(axis=0)
    levy = 0.01 * SIGMA * rng.standard_normal(x.shape) / np.abs(rng.standard_normal(x.shape)) ** (1 / BETA)
    if t <= 2 * T / 3:
        j = np.arange(1, x.shape[1] + 1)
        rho, theta = 20 * r() + 0.00565 * j, 3 * pi / 2 - 0.005 * j
        expanded = best * (1 - t / T) + (mean - r() * best)
        narrowed = best * levy + x[rng.integers(len(x), size=len(x))] + r() * rho * (np.cos(theta) - np.sin(theta))
    else:
        G1, G2 = 2 * rng.random() - 1, 2 * (1 - t / T)
        QF = t ** ((2 * rng.random() - 1) / (1 - T) ** 2) if T > 1 else 1
        expanded = ALPHA * (best - mean) - r() + DELTA * r()
        narrowed = QF * best - G1 * r() * x - G2 * levy + r() * G1
    return np.where(r() < 0.5, expanded, narrowed)
