"""The optimisers by name."""

from functools import partial

from secondread.selection.optimizers import aquila, grey_wolf, particle_swarm
from secondread.selection.search import Optimizer

OPTIMIZERS: dict[str, Optimizer] = {
    "aquila": aquila.aquila,
    "grey_wolf": partial(grey_wolf.grey_wolf, variant=2),
    "grey_wolf_1": partial(grey_wolf.grey_wolf, variant=1),
    "particle_swarm": particle_swarm.particle_swarm,
}
