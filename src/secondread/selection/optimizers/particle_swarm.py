"""Particle swarm optimisation (Kennedy and Eberhart 1995), with falling inertia, on the unit cube."""

import numpy as np

from secondread.selection.search import Moves

C1 = C2 = 2.0
MAX_SPEED = 0.5
FIRST_INERTIA, LAST_INERTIA = 0.9, 0.4


def particle_swarm(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    x = rng.random((agents, dimensions))
    v = np.zeros_like(x)
    own_best, own_costs = x, (yield x)
    for w in np.linspace(FIRST_INERTIA, LAST_INERTIA, iterations):
        x, v = move(x, v, own_best, own_best[own_costs.argmin()], w, rng)
        costs = yield x
        own_best, own_costs = np.where((costs < own_costs)[:, None], x, own_best), np.minimum(costs, own_costs)


def move(
    x: np.ndarray, v: np.ndarray, own_best: np.ndarray, best: np.ndarray, w: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    v = w * v + C1 * rng.random(x.shape) * (own_best - x) + C2 * rng.random(x.shape) * (best - x)
    v = v.clip(-MAX_SPEED, MAX_SPEED)
    return (x + v).clip(0, 1), v
