"""The whale optimisation algorithm (Mirjalili and Lewis 2016), on the unit cube."""

import numpy as np

from secondread.selection.search import Moves, chase


def whale(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    return chase(move, rng.random((agents, dimensions)), iterations, rng)


def move(x: np.ndarray, best: np.ndarray, a: float, rng: np.random.Generator) -> np.ndarray:
    def r() -> np.ndarray:
        return rng.random((len(x), 1))

    A, C, p, turn = a * (2 * r() - 1), 2 * r(), r(), 2 * r() - 1
    stranger = np.take_along_axis(x, rng.integers(len(x), size=x.shape), axis=0)  # drawn for each coordinate
    prey = np.where(np.abs(A) < 1, best, stranger)
    encircling = prey - A * np.abs(C * prey - x)
    spiral = best + np.abs(best - x) * np.exp(turn) * np.cos(2 * np.pi * turn)
    return np.where(p < 0.5, encircling, spiral)
