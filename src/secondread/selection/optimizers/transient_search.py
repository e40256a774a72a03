"""Transient search optimisation (Qais, Hasanien and Alghuwainem 2020), on the unit cube."""

import numpy as np

from secondread.selection.search import Moves, chase

K = 1.0


def transient_search(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    return chase(move, rng.random((agents, dimensions)), iterations, rng)


def move(x: np.ndarray, best: np.ndarray, z: float, rng: np.random.Generator) -> np.ndarray:
    def r() -> np.ndarray:
        return rng.random((len(x), 1))

    Q, C = z * (2 * r() - 1), K * z * r() + 1
    gap = x - C * best
    ringing = (np.cos(2 * np.pi * Q) + np.sin(2 * np.pi * Q)) * np.abs(gap)
    return best + np.exp(-Q) * np.where(r() < 0.5, gap, ringing)
