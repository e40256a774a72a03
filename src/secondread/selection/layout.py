"""A table and its splits, arranged for the neighbour search.

Rows that play the same part in every split lie together, in blocks of WIDTH rows. A slot is one block
as tested in one split, and a query is one of a slot's lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from secondread.selection.lanes import WIDTH


class Layout(NamedTuple):
    source: np.ndarray
    """Each row's place in the caller's table. The last block is padded with rows that no split uses."""
    trained: np.ndarray
    """[split, row]: how often the row is in that training part."""
    trains: np.ndarray
    """[split, block]: whether any of its rows is."""
    first_slot: np.ndarray
    """Block b has the slots from first_slot[b] up to first_slot[b + 1]."""
    block: np.ndarray
    split: np.ndarray
    tested: np.ndarray
    """[slot, lane]: how often the row is in that test part."""


def lay_out(splits: list[tuple[np.ndarray, np.ndarray]], rows: int) -> Layout:
    trained, tested = (
        np.array([np.bincount(split[side], minlength=rows + 1).astype(np.uint16) for split in splits])
        for side in (0, 1)
    )
    roles = np.packbits(np.vstack([tested > 0, trained > 0]), axis=0)
    used = np.flatnonzero(roles.any(axis=0))
    order = np.append(used[np.lexsort(roles[::-1, used])], np.full(-len(used) % WIDTH, rows))
    trained, tested = trained.take(order, axis=1), tested.take(order, axis=1).reshape(len(splits), -1, WIDTH)
    block, split = map(np.ascontiguousarray, np.nonzero(tested.any(axis=2).T))
    trains = trained.reshape(tested.shape).max(axis=2) > 0
    first_slot = np.searchsorted(block, np.arange(tested.shape[1] + 1))
    return Layout(order.clip(max=rows - 1), trained, trains, first_slot, block, split, tested[split, block])


def blocked_table(X: np.ndarray, layout: Layout) -> np.ndarray:
    """[block, column, lane], centred and brought near 1, so that float32 keeps the distances."""
    low, high = float(X.min()), float(X.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("X holds NaN or infinity. Impute missing values first.")
    centre = X[:: 1 + len(X) // 256].mean(axis=0, dtype=np.float64).astype(X.dtype)
    factor = float(2.0 ** -np.clip(np.frexp(high - low)[1] - 8, -100, 900))
    sources = layout.source.reshape(-1, WIDTH)
    table, step = aligned(len(sources), X.shape[1], WIDTH), 1 + 2048 // X.shape[1]
    for start in range(0, len(table), step):
        values = X[sources[start : start + step]]
        values -= centre
        np.multiply(values.swapaxes(1, 2), factor, out=table[start : start + step], casting="same_kind")
    return table


def aligned(*shape: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    return room[start : start + size].reshape(shape)
