"""Binary grey wolf optimisation (Emary, Zawbaa and Hassanien 2016)."""

import numpy as np

from secondread.selection.search import Moves, fittest


def grey_wolf(agents: int, dimensions: int, iterations: int, rng: np.random.Generator, variant: int) -> Moves:
    wolves = rng.random((agents, dimensions)) < 0.5
    leaders, leader_costs = wolves[:0], np.empty(0)
    for t in range(1, iterations + 1):
        costs = yield wolves
        leaders, leader_costs = fittest(np.vstack([leaders, wolves]), np.append(leader_costs, costs), 3)
        wolves = move(wolves, leaders, 2 * (1 - t / iterations), variant, rng)
    yield wolves


def move(wolves: np.ndarray, leaders: np.ndarray, a: float, variant: int, rng: np.random.Generator) -> np.ndarray:
    def r(*leading: int) -> np.ndarray:
        return rng.random((*leading, *wolves.shape), np.float32)

    def s(u: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-10 * (u - 0.5)))

    x_leader = leaders[:, None]
    A, C = a * (2 * r(3) - 1), 2 * r(3)
    step = A * np.abs(C * x_leader - wolves)
    if variant == 1:
        y = x_leader | (s(step) >= r(3))
        return np.choose(rng.integers(3, size=wolves.shape), y)
    return s((x_leader - step).mean(axis=0)) >= r()
