"""The bat algorithm (Yang 2010), on the unit cube."""

import numpy as np

from secondread.selection.search import Moves, leader

MAX_FREQUENCY, FADING, QUICKENING = 2.0, 0.9, 0.9


def bat(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    x, v = rng.random((agents, dimensions)), np.zeros((agents, dimensions))
    loudness, first_pulse = 1 + rng.random(agents), rng.random(agents)
    pulse, costs = first_pulse, (yield x)
    best = leader(x, costs)
    for t in range(1, iterations + 1):
        tried, v = move(x, v, best.position, loudness, pulse, rng)
        tried_costs = yield tried
        best = leader(tried, tried_costs, best)
        taken = (tried_costs <= costs) & (rng.random(agents) < loudness)
        x, costs = np.where(taken[:, None], tried, x), np.where(taken, tried_costs, costs)
        loudness = np.where(taken, FADING * loudness, loudness)
        pulse = np.where(taken, first_pulse * (1 - np.exp(-QUICKENING * t)), pulse)


def move(
    x: np.ndarray, v: np.ndarray, best: np.ndarray, loudness: np.ndarray, pulse: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    v = v + MAX_FREQUENCY * rng.random((len(x), 1)) * (x - best)
    nearby = best + (2 * rng.random(x.shape) - 1) * loudness.mean()
    return np.where((rng.random(len(x)) > pulse)[:, None], nearby, x + v).clip(0, 1), v
