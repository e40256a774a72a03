"""The optimisers by name."""

from functools import partial

from secondread.selection.optimizers.aquila import aquila
from secondread.selection.optimizers.grey_wolf import grey_wolf
from secondread.selection.search import Optimizer

OPTIMIZERS: dict[str, Optimizer] = {
    "aquila": aquila,
    "grey_wolf": partial(grey_wolf, variant=2),
    "grey_wolf_1": partial(grey_wolf, variant=1),
}
