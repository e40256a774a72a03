"""How often each optimiser ends nearer a planted subset of 40 columns than random search does, and further."""

import numpy as np
from timing import head, row

from secondread.selection.optimizers import OPTIMIZERS, SWARMS
from secondread.selection.search import search

TRIALS = 400


def distance(name, planted, rng):
    return list(search(OPTIMIZERS[name](15, 40, 20, rng), lambda masks: (masks != planted).mean(axis=1)))[-1].cost


head("Optimiser", "10 planted", "20 planted", "30 planted")
for name in SWARMS:
    rng, cells = np.random.default_rng(1), []
    for count in (10, 20, 30):
        planted = [rng.permutation(40) < count for _ in range(TRIALS)]
        gains = np.array([distance("random_search", one, rng) - distance(name, one, rng) for one in planted])
        cells.append(f"{np.mean(gains > 0):.0%}, {np.mean(gains < 0):.0%}")
    row(f"`{name}`", *cells)
