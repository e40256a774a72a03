"""Hunger games search (Yang, Chen, Heidari and Gandomi 2021), on the unit cube."""

import numpy as np

from secondread.selection.search import Moves, leader

LH, WANDERING = 100.0, 0.03


def hunger_games(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    x, hunger, best = rng.random((agents, dimensions)), np.zeros(agents), None
    for t in range(1, iterations + 1):
        costs = yield x
        best = leader(x, costs, best)
        # On the unit cube TH is at most 2, so hunger always grows by its floor.
        hunger = np.where(costs == best.cost, 0, hunger + LH * (1 + rng.random(agents)))
        x = move(x, best.position, costs - best.cost, hunger, 2 * (1 - t / iterations), rng).clip(0, 1)
    yield x


def move(
    x: np.ndarray, best: np.ndarray, lag: np.ndarray, hunger: np.ndarray, shrink: float, rng: np.random.Generator
) -> np.ndarray:
    """`lag` is each agent's cost above the best so far."""

    def r() -> np.ndarray:
        return rng.random(x.shape)

    h, H = hunger[:, None], hunger.sum()
    W1 = np.where(r() < WANDERING, r() * len(x) * h / (H or 1), 1)
    W2 = 2 * r() * (1 - np.exp(-np.abs(h - H)))
    E, R = 1 / np.cosh(lag[:, None]), shrink * (2 * r() - 1)
    feeding = W1 * best + np.where(r() > E, 1, -1) * R * W2 * np.abs(best - x)
    return np.where(rng.random((len(x), 1)) < WANDERING, x * (1 + rng.standard_normal(x.shape)), feeding)
