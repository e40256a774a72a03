"""The nearest rows of every query, for each member of a team, in float32.

Distances are halved squares: |a|^2 / 2 + |b|^2 / 2 - a.b. Each pair of blocks is multiplied once, serves the
queries of both, and is searched while it is still in the cache. `found` is [member, slot, rank, 2, lane]: a
distance and a row, nearest first.
"""

import numpy as np

from secondread.kernel import kernel
from secondread.selection.lanes import (
    WIDTH,
    add_product,
    any_less,
    broadcast,
    full,
    if_less,
    load,
    store,
    subtract,
    transpose,
)
from secondread.selection.layout import Layout
from secondread.selection.teams import RUN, Groups

TILE = 5  # blocks; the pairs between two tiles take each run of columns together
SQUARE = WIDTH * WIDTH


@kernel
def pack(table: np.ndarray, groups: Groups, part: int, parts: int, packed: np.ndarray, norms: np.ndarray) -> None:
    """Copies the team's columns in group order, and fills norms[member, row] with half the squared norms."""
    columns, bounds, keepers = groups
    for block in range(part, len(table), parts):
        for member in range(len(norms)):
            store(norms, (member * len(table) + block) * WIDTH, full(0))
        for group in range(len(keepers)):
            total = full(0)
            for place in range(bounds[group], bounds[group + 1]):
                values = load(table, (block * table.shape[1] + columns[place]) * WIDTH)
                store(packed, (block * len(columns) + place) * WIDTH, values)
                total = add_product(total, values, values)
            for member in range(len(norms)):
                if keepers[group] >> member & 1:
                    at = (member * len(table) + block) * WIDTH
                    store(norms, at, add_product(load(norms, at), total, full(0.5)))


@kernel
def nearest(
    packed: np.ndarray,
    groups: Groups,
    layout: Layout,
    norms: np.ndarray,
    part: int,
    parts: int,
    sums: np.ndarray,
    found: np.ndarray,
) -> None:
    """Searches one of `parts` shares of the pairs of tiles. `sums` has a square for each member and pair of
    blocks in them, and a first one to transpose into."""
    (_, bounds, keepers), (_, trained, trains, first_slot, _, split, _) = groups, layout
    blocks, width, members, ranks = len(packed), packed.shape[1], len(norms), found.shape[2]
    turn = 0
    for top in range(0, blocks, TILE):
        for left in range(top, blocks, TILE):
            turn += 1
            first = 0 if turn % parts == part else len(keepers)
            while first < len(keepers):
                last = first + 1
                while last < len(keepers) and bounds[last + 1] - bounds[first] <= 2 * RUN:
                    last += 1
                for a in range(top, min(top + TILE, blocks)):
                    for b in range(max(left, a), min(left + TILE, blocks)):
                        needed = False
                        for slot in range(first_slot[a], first_slot[a + 1]):
                            needed |= trains[split[slot], b]
                        for slot in range(first_slot[b], first_slot[b + 1]):
                            needed |= trains[split[slot], a]
                        if not needed:
                            continue
                        pair = (a - top) * TILE + b - left if last - first < len(keepers) else 0
                        squares = (1 + pair * members) * SQUARE
                        for member in range(members if first == 0 else 0):
                            across = load(norms, (member * blocks + b) * WIDTH)
                            for i in range(WIDTH):
                                down = broadcast(norms, (member * blocks + a) * WIDTH + i)
                                store(sums, squares + member * SQUARE + i * WIDTH, add_product(across, down, full(1)))
                        for group in range(first, last):
                            start, size = bounds[group], bounds[group + 1] - bounds[group]
                            down_at, across_at = (a * width + start) * WIDTH, (b * width + start) * WIDTH
                            _multiply(packed, down_at, across_at, size, keepers[group], sums, squares)
                        for member in range(members if last == len(keepers) else 0):
                            square = squares + member * SQUARE
                            for asking, offered in ((b, a), (a, b)):
                                for slot in range(first_slot[asking], first_slot[asking + 1]):
                                    if trains[split[slot], offered]:
                                        if asking != b and square:
                                            transpose(sums, square, 0)
                                            square = 0
                                        at = (member * len(split) + slot) * ranks * 2 * WIDTH
                                        _offer(sums, square, trained, split[slot], offered * WIDTH, found, at)
                                if a == b:
                                    break
                first = last


@kernel
def _multiply(packed: np.ndarray, down: int, across: int, size: int, keepers: int, sums: np.ndarray, at: int) -> None:
    """Takes one group's products from the squares of its keepers, four rows at a time."""
    for i in range(0, WIDTH, 4):
        s0 = s1 = s2 = s3 = full(0)
        for k in range(size):
            values, row = load(packed, across + k * WIDTH), down + k * WIDTH + i
            s0 = add_product(s0, values, broadcast(packed, row))
            s1 = add_product(s1, values, broadcast(packed, row + 1))
            s2 = add_product(s2, values, broadcast(packed, row + 2))
            s3 = add_product(s3, values, broadcast(packed, row + 3))
        rest, row = keepers, at + i * WIDTH
        while rest:
            if rest & 1:
                store(sums, row, subtract(load(sums, row), s0))
                store(sums, row + WIDTH, subtract(load(sums, row + WIDTH), s1))
                store(sums, row + 2 * WIDTH, subtract(load(sums, row + 2 * WIDTH), s2))
                store(sums, row + 3 * WIDTH, subtract(load(sums, row + 3 * WIDTH), s3))
            rest, row = rest >> 1, row + SQUARE


@kernel
def _offer(
    sums: np.ndarray, square: int, trained: np.ndarray, split: int, first_row: int, found: np.ndarray, at: int
) -> None:
    """Offers a block's rows to all the queries of a slot at once."""
    furthest = at + (found.shape[2] - 1) * 2 * WIDTH
    for i in range(WIDTH):
        distances = load(sums, square + i * WIDTH)
        if any_less(distances, load(found, furthest)):
            for _ in range(trained[split, first_row + i]):
                _insert(distances, full(first_row + i), found, at)


@kernel
def _insert(distances: object, rows: object, found: np.ndarray, at: int) -> None:
    """A sorted insertion in every lane, without a branch. With the choices nested the other way round,
    LLVM makes masked stores of them, which are slow on AMD's processors."""
    above, above_rows = full(-0.0), rows  # the least of all, as an integer
    for _ in range(found.shape[2]):
        old, old_rows = load(found, at), load(found, at + WIDTH)
        nearer = if_less(distances, old, distances, old)
        store(found, at, if_less(nearer, above, above, nearer))
        store(found, at + WIDTH, if_less(distances, above, above_rows, if_less(distances, old, rows, old_rows)))
        above, above_rows, at = old, old_rows, at + 2 * WIDTH


@kernel
def merge(other: np.ndarray, found: np.ndarray) -> None:
    ranks = found.shape[2]
    for entry in range(other.size // (2 * WIDTH)):
        at = entry * 2 * WIDTH
        _insert(load(other, at), load(other, at + WIDTH), found, entry // ranks * ranks * 2 * WIDTH)
