"""The optimisers by name."""

from functools import partial

from secondread.selection.optimizers import (
    aquila,
    bat,
    firefly,
    grey_wolf,
    hunger_games,
    moth_flame,
    particle_swarm,
    random_search,
    transient_search,
    whale,
)
from secondread.selection.search import Optimizer

SWARMS: dict[str, Optimizer] = {
    "grey_wolf": partial(grey_wolf.grey_wolf, variant=2),
    "particle_swarm": particle_swarm.particle_swarm,
    "aquila": aquila.aquila,
    "whale": whale.whale,
    "moth_flame": moth_flame.moth_flame,
    "firefly": firefly.firefly,
    "bat": bat.bat,
    "hunger_games": hunger_games.hunger_games,
    "transient_search": transient_search.transient_search,
}
OPTIMIZERS: dict[str, Optimizer] = SWARMS | {
    "grey_wolf_1": partial(grey_wolf.grey_wolf, variant=1),
    "random_search": random_search.random_search,
}
