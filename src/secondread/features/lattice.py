"""Counting the texture matrices of a region, in one flat array where every neighbour is a fixed shift away."""

import math
from functools import cache

import numpy as np

from secondread.errors import InputError
from secondread.features.words import WIDTH, add, both, either, equal, full, load, marked, store, subtract
from secondread.kernel import kernel, lowest_bit

STEPS = np.array([(0, 0, 1)] + [(*row, k) for row in ((0, 1), (1, -1), (1, 0), (1, 1)) for k in (1, 0, -1)])
"""Back to the 13 neighbours that come before a voxel. The first four lie in its slice."""
_LONGEST = 60_000  # voxels along an axis: a run's length and the number of levels share 16 bits


class Lattice:
    """`levels` has two or three axes and runs from 1 to `count`, with 0 outside the region. One pass counts all."""

    def __init__(self, levels: np.ndarray, count: int) -> None:
        if (longest := max(levels.shape)) > _LONGEST:
            raise InputError(f"The region is {longest:,} voxels long, over the limit of {_LONGEST:,}. Resample it.")
        self._shape, self._count, self._longest = levels.shape, count, longest
        row = max(levels.shape[-1], WIDTH) + 1  # so that only the first step stays within one register
        self._axes = [row * (levels.shape[-2] + 1), row, 1][-levels.ndim :]
        self._shifts = STEPS[: 4 if levels.ndim == 2 else 13, -levels.ndim :] @ self._axes
        self._margin = self._axes[0] + row + WIDTH
        self._flat, self.voxels, steps = self._flattened(levels), int(np.count_nonzero(levels)), len(self._shifts)
        self._steps = np.zeros((count + 1, steps, count + 2 + longest), np.int32)
        self._around = np.zeros((count + 1, 3, 2 * steps + 1), np.int64)
        self._links = np.empty((2, self.voxels), np.uint32)
        lengths = np.empty((steps, (1 << self._margin.bit_length()) + WIDTH), np.uint16)
        spare = np.empty((steps + 4, WIDTH), np.uint16)
        shifts = tuple(self._shifts.tolist())  # so that their number is known when compiling
        _scan(self._flat, self._margin, shifts, lengths, spare, self._steps, self._around, self._links)

    def _flattened(self, values: np.ndarray) -> np.ndarray:
        padded = (self._shape[0], *[self._shape[1] + 1] * (len(self._shape) - 2), self._axes[-2])
        flat = np.zeros(math.prod(padded) + 2 * self._margin, np.uint16)
        flat[self._margin : -self._margin].reshape(padded)[tuple(map(slice, self._shape))] = values
        return flat

    def pairs_and_runs(self, merged: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """[direction, level - 1, level - 1], one way round, and [direction, level - 1, length - 1].

        If `merged`, the directions are summed into one.
        """
        stack = 1 if merged else len(self._shifts)
        pairs, runs = (np.zeros((stack, self._count, width), np.int64) for width in (self._count, self._longest))
        _unpack(self._steps, pairs, runs)
        return pairs, runs

    def tones(self) -> np.ndarray:
        """[2, level - 1]: the voxels that have a neighbour, and the sum of their gaps from their neighbours' mean."""
        counts, gaps = self._around[1:, 0, 1:], self._around[1:, 1, 1:]
        return np.array([counts.sum(axis=1), gaps @ (1 / np.arange(1, gaps.shape[1] + 1))])

    def dependence(self) -> np.ndarray:
        """[level - 1, neighbours of that level]"""
        return self._around[1:, 2].copy()

    def zones(self, outline: np.ndarray | None = None) -> np.ndarray:
        """[3, zone]: its level, its size and, given an `outline`, its distance from the edge of that."""
        depth = self._flat
        if outline is not None:
            depth = self._flattened(outline)
            depth *= np.uint16(2**15)
            for shift in self._axes:
                _step_inward(depth, shift)
        books, owners = np.empty((4, self.voxels + 1), np.uint32), np.empty(len(depth), np.uint32)
        return books[1:, : _join(self._flat, self._links, self._shifts, _representatives(), depth, owners, books)]


@kernel
def _scan(
    flat: np.ndarray,
    margin: int,
    shifts: tuple[int, ...],
    lengths: np.ndarray,
    spare: np.ndarray,
    steps: np.ndarray,
    around: np.ndarray,
    links: np.ndarray,
) -> None:
    """Compares sixteen voxels at a time with all their neighbours, and then tallies those of the region.

    In each direction a voxel either follows another level or lengthens a run, so `steps` has a column for each level
    and then one for each length. `lengths` is a ring of the latest run lengths, less one. `around` is kept by the
    number of neighbours, so that it stays in whole numbers. Bit k of a link says that step k leads to an equal voxel.
    """
    count, width, ring = len(shifts), np.uint64(steps.shape[2]), lengths.shape[1] - WIDTH - 1
    cells, columns, first_length = steps.ravel(), spare.ravel(), np.uint64(len(steps))
    zero, one, voxel, so_far = full(0), full(1), np.uint64(0), np.uint64(0)
    for start in range(margin, len(flat) - margin, WIDTH):
        here = load(flat, start)
        inside = marked(here)
        if not inside:
            continue
        total, known, alike, link, turn = zero, full(2 * count), zero, zero, (start - margin) & ring
        for k in range(count):
            before, after, own = load(flat, start - shifts[k]), load(flat, start + shifts[k]), k * lengths.shape[1]
            same = equal(before, here)
            total, known = add(total, add(before, after)), add(known, add(equal(before, zero), equal(after, zero)))
            alike, link = subtract(alike, add(same, equal(after, here))), either(link, both(same, full(1 << k)))
            length = both(same, add(load(lengths, own + ((turn - shifts[k]) & ring)), one))
            store(lengths, own + turn, length)
            if not turn:  # a load may run over the ring's end
                store(lengths, own + ring + 1, length)
            store(spare, k * WIDTH, add(add(before, length), both(same, subtract(full(first_length), before))))
        store(spare, count * WIDTH, total)
        store(spare, (count + 1) * WIDTH, known)
        store(spare, (count + 2) * WIDTH, alike)
        store(spare, (count + 3) * WIDTH, link)
        while inside:
            lane = lowest_bit(inside)
            inside &= inside - np.uint64(1)
            at = np.uint64(start) + lane
            level, neighbours, linked = (
                np.uint64(flat[at]),
                columns[np.uint64((count + 1) * WIDTH) + lane],
                columns[np.uint64((count + 3) * WIDTH) + lane],
            )
            row, goes_on = level * width * np.uint64(count), np.uint64(linked & 1)
            so_far = (so_far + np.uint64(1)) * goes_on
            cells[row + (first_length + so_far if goes_on else np.uint64(columns[lane]))] += 1
            for step in range(np.uint64(1), np.uint64(count)):
                row += width
                cells[row + np.uint64(columns[step * np.uint64(WIDTH) + lane])] += 1
            around[level, 0, neighbours] += 1
            around[level, 1, neighbours] += abs(np.int64(level) * np.int64(neighbours) - np.int64(spare[count, lane]))
            around[level, 2, spare[count + 2, lane]] += 1
            links[0, voxel], links[1, voxel] = at, linked
            voxel += np.uint64(1)


@kernel
def _unpack(steps: np.ndarray, pairs: np.ndarray, runs: np.ndarray) -> None:
    count = len(steps) - 1
    for level in range(count):
        for direction in range(steps.shape[1]):
            row, own = steps[level + 1, direction], direction % len(pairs)
            reached = np.int64(row[0])
            for other in range(count):
                pairs[own, level, other] += row[other + 1]
                reached += row[other + 1]
            length = 0
            while reached:  # a run passed through every shorter length, and was counted at each
                longer = row[count + 2 + length]
                runs[own, level, length] += reached - longer
                pairs[own, level, level] += longer
                reached, length = longer, length + 1


@kernel
def _step_inward(depth: np.ndarray, shift: int) -> None:
    """The city-block distance to a 0, along one axis, there and back."""
    if shift == 1:
        for ahead in (depth[::1], depth[::-1]):
            last = np.uint16(0)
            for i in range(len(ahead)):
                ahead[i] = last = min(ahead[i], np.uint16(last + 1))
        return
    layers = len(depth) // shift
    for turn in range(2 * layers - 2):
        source, target = (turn, turn + 1) if turn < layers - 1 else (2 * layers - 2 - turn, 2 * layers - 3 - turn)
        known, fresh = depth[source * shift : (source + 1) * shift], depth[target * shift : (target + 1) * shift]
        for i in range(shift):
            fresh[i] = min(fresh[i], np.uint16(known[i] + 1))


@cache
def _representatives() -> np.ndarray:
    """For each link, one bit of each group of its neighbours that touch one another, and so share a zone already."""
    touching = (np.abs(STEPS[:, None] - STEPS).max(axis=2) <= 1) @ (1 << np.arange(len(STEPS)))
    links = np.arange(1 << len(STEPS))
    near = np.bitwise_or.reduce((links[:, None] >> np.arange(len(STEPS)) & 1) * touching, axis=1)
    left, chosen = links.copy(), np.zeros_like(links)
    while left.any():
        group = left & -left
        chosen |= group
        for _ in STEPS:
            group = near[group] & left
        left &= ~group
    return chosen.astype(np.uint16)


@kernel
def _join(
    flat: np.ndarray,
    links: np.ndarray,
    shifts: np.ndarray,
    representatives: np.ndarray,
    depth: np.ndarray,
    owners: np.ndarray,
    books: np.ndarray,
) -> int:
    """Joins voxels into zones by union and find. Returns their number; `books` then starts with them."""
    parents, levels, sizes, nearest = books[0], books[1], books[2], books[3]
    fresh = np.uint64(0)
    for voxel in range(links.shape[1]):
        at, bits = np.uint64(links[0, voxel]), np.uint64(representatives[links[1, voxel]])
        # A new label is made ready whether or not it is taken, which spares a branch that cannot be guessed.
        parents[fresh], levels[fresh], sizes[fresh], nearest[fresh] = fresh, flat[at], 0, depth[at]
        owners[at] = fresh
        step = np.uint64(shifts[lowest_bit(bits | np.uint64(1 << (len(shifts) - 1)))])
        owners[at] = own = owners[at - step * np.uint64(bits != 0)]
        fresh += np.uint64(bits == 0)
        sizes[own] += 1
        nearest[own] = min(nearest[own], np.uint32(depth[at]))
        while bits & (bits - np.uint64(1)):
            bits &= bits - np.uint64(1)
            first, second = _root(parents, own), _root(parents, owners[at - np.uint64(shifts[lowest_bit(bits)])])
            parents[max(first, second)] = min(first, second)
    count = np.uint64(0)
    for label in range(fresh):  # a parent comes before its children, and has its zone by now
        parent, level, size, near = parents[label], levels[label], sizes[label], nearest[label]
        if parent == label:
            parents[label], levels[count], sizes[count], nearest[count] = count, level, size, near
            count += np.uint64(1)
        else:
            parents[label] = zone = parents[parent]
            sizes[zone] += size
            nearest[zone] = min(nearest[zone], near)
    return int(count)


@kernel
def _root(parents: np.ndarray, label: np.uint32) -> np.uint32:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label
