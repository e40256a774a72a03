"""The control: as many subsets as a swarm scores, each drawn by tossing coins."""

import numpy as np

from secondread.selection.search import Moves


def random_search(agents: int, dimensions: int, iterations: int, rng: np.random.Generator) -> Moves:
    for _ in range(iterations + 1):
        yield rng.random((agents, dimensions))
