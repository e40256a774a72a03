"""Counting the texture matrices of a region, in one flat array where every neighbour is a fixed shift away."""

from functools import cached_property

import numpy as np

from secondread.kernel import kernel, lowest_bit

_BLOCK = 2048  # voxels whose neighbours' sums stay in the first-level cache
_ONE, _NONE = np.uint16(1), np.uint16(0)


class Lattice:
    """`levels` has two or three axes and runs from 1 to `count`, with 0 outside the region.

    Zones' distances are to the edge of `outline`, which by default is the region.
    """

    def __init__(self, levels: np.ndarray, count: int, outline: np.ndarray | None = None) -> None:
        self._count, self._shape, self._outline = count, levels.shape, outline
        row = levels.shape[-1] + 1
        plane = row * (levels.shape[-2] + 1)
        self._axes = [1, row, plane][: levels.ndim]
        rows = [row, plane - row, plane, plane + row][: 1 if levels.ndim == 2 else 4]
        # To the voxel before in its row, and then to three voxels in each of the adjoining rows that come before.
        self._shifts = np.array([1] + [start + step for start in rows for step in (1, 0, -1)], np.uint64)
        self._margin = int(self._shifts.max())
        self._flat = self._flattened(levels)
        self._inside = np.flatnonzero(self._flat != 0).astype(np.uint32)
        self.voxels = len(self._inside)

    def _flattened(self, values: np.ndarray) -> np.ndarray:
        padded = (self._shape[0], *(size + 1 for size in self._shape[1:]))
        flat = np.zeros(self._axes[-1] * self._shape[0] + 2 * self._margin, np.uint16)
        flat[self._margin : -self._margin].reshape(padded)[tuple(map(slice, self._shape))] = values
        return flat

    @cached_property
    def _along(self) -> tuple[np.ndarray, np.ndarray]:
        """In each direction, a voxel either follows another level, or lengthens a run. One count serves both."""
        count = self._count
        tables = np.zeros((len(self._shifts), count + 1, count + 2 + max(self._shape)), np.int32)
        _count_steps(self._flat, self._inside, self._shifts, np.zeros(len(self._flat), np.uint32), tables, count + 1)
        return tables[:, 1:, : count + 1], tables[:, 1:, count + 1 :]

    def pairs(self) -> np.ndarray:
        """[direction, level - 1, level - 1], one way round."""
        steps, runs = self._along
        pairs, diagonal = steps[:, :, 1:].copy(), np.arange(self._count)
        pairs[:, diagonal, diagonal] = runs.sum(axis=2)
        return pairs

    def runs(self) -> np.ndarray:
        """[direction, level - 1, length - 1]. A run ends at the edge of the region."""
        steps, runs = self._along
        # A run passed through every shorter length, so it was counted at each.
        longest = np.flatnonzero(runs.any(axis=(0, 1)))
        reached = runs[:, :, : longest[-1] + 2 if len(longest) else 2].copy()
        reached[:, :, 0] = steps.sum(axis=2)
        return reached[:, :, :-1] - reached[:, :, 1:]

    @cached_property
    def _around(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        links, sums = np.zeros(len(self._flat), np.uint16), np.empty((3, _BLOCK), np.uint16)
        tones = np.zeros((self._count + 1, 2 * len(self._shifts) + 1, 2), np.int64)
        dependence = np.zeros(tones.shape[:2], np.int64)
        _look_around(self._flat, self._inside, self._shifts.astype(np.int64), sums, links, tones, dependence)
        return tones[1:, 1:], dependence[1:], links

    def tones(self) -> np.ndarray:
        """[2, level - 1]: the voxels that have a neighbour, and the sum of their gaps from their neighbours' mean."""
        tones = self._around[0]
        return np.array([tones[..., 0].sum(axis=1), tones[..., 1] @ (1 / np.arange(1, tones.shape[1] + 1))])

    def dependence(self) -> np.ndarray:
        """[level - 1, neighbours of that level]"""
        return self._around[1]

    def zones(self, distances: bool) -> np.ndarray:
        """[3, zone]: its level, its size and, if asked, its distance. Corners connect a zone too."""
        depth = self._flat if self._outline is None or not distances else self._flattened(self._outline)
        if distances:
            depth = np.where(depth != 0, np.uint16(2**15), _NONE)
            for shift in self._axes:
                _step_inward(depth, shift)
        books = np.empty((4, len(self._inside) + 1), np.uint32)
        count = _join(
            self._flat, self._inside, self._shifts, self._around[2], depth, np.empty(len(depth), np.uint32), books
        )
        return books[1:, :count]


@kernel
def _count_steps(
    flat: np.ndarray, inside: np.ndarray, shifts: np.ndarray, so_far: np.ndarray, tables: np.ndarray, first: int
) -> None:
    for direction in range(len(shifts)):
        shift, table, start = shifts[direction], tables[direction], np.uint32(first)
        for at in inside:
            level, before = flat[at], flat[at - shift]
            same = np.uint32(np.uint32(0) - np.uint32(level == before))  # all ones, or none: no branch to guess
            so_far[at] = extra = np.uint32((so_far[at - shift] + np.uint32(1)) & same)
            table[level, np.uint32(before ^ ((before ^ np.uint32(start + extra)) & same))] += 1


@kernel
def _look_around(
    flat: np.ndarray,
    inside: np.ndarray,
    shifts: np.ndarray,
    sums: np.ndarray,
    links: np.ndarray,
    tones: np.ndarray,
    dependence: np.ndarray,
) -> None:
    """Sums each voxel's neighbours, counts them, and counts the equal ones; a block at a time, in vector registers.

    Bit k of `links` says that the voxel `shifts[k]` before is equal. `tones` is kept by the number of neighbours, so
    that it stays in whole numbers.
    """
    totals, known, equal = sums[0], sums[1], sums[2]
    place = 0
    while place < len(inside):
        start = np.int64(inside[place])
        stop = min(start + _BLOCK, np.int64(inside[-1]) + 1)
        here, linked = flat[start:stop], links[start:stop]
        for i in range(len(here)):
            totals[i] = known[i] = equal[i] = _NONE
        for k in range(len(shifts)):
            before, after, bit = flat[start - shifts[k] : stop], flat[start + shifts[k] :], np.uint16(1 << k)
            for i in range(len(here)):
                level, a, b = here[i], before[i], after[i]
                totals[i] += a + b
                known[i] += np.uint16(a != _NONE) + np.uint16(b != _NONE)
                equal[i] += np.uint16(a == level) + np.uint16(b == level)
                linked[i] |= bit if a == level else _NONE
        while place < len(inside) and inside[place] < stop:
            at = np.uint64(inside[place] - start)
            level, count = here[at], known[at]
            tones[level, count, 0] += 1
            tones[level, count, 1] += abs(np.int64(level) * np.int64(count) - np.int64(totals[at]))
            dependence[level, equal[at]] += 1
            place += 1


@kernel
def _step_inward(depth: np.ndarray, shift: int) -> None:
    """The city-block distance to a 0, along one axis, there and back."""
    if shift == 1:
        for ahead in (depth[::1], depth[::-1]):
            last = _NONE
            for i in range(len(ahead)):
                ahead[i] = last = min(ahead[i], np.uint16(last + _ONE))
        return
    layers = len(depth) // shift
    for turn in range(2 * layers - 2):
        source, target = (turn, turn + 1) if turn < layers - 1 else (2 * layers - 2 - turn, 2 * layers - 3 - turn)
        known, fresh = depth[source * shift : (source + 1) * shift], depth[target * shift : (target + 1) * shift]
        for i in range(shift):
            fresh[i] = min(fresh[i], np.uint16(known[i] + _ONE))


@kernel
def _join(
    flat: np.ndarray,
    inside: np.ndarray,
    shifts: np.ndarray,
    links: np.ndarray,
    depth: np.ndarray,
    run_of: np.ndarray,
    books: np.ndarray,
) -> int:
    """Joins each row's runs into zones, by union and find. Returns their number; `books` then starts with them."""
    parents, levels, sizes, nearest = books[0], books[1], books[2], books[3]
    run, size, near = np.uint64(0), np.uint32(0), np.uint32(0)
    for at in inside:
        bits = np.uint32(links[at])
        goes_on = bits & np.uint32(1)
        run += np.uint64(1) - goes_on
        size = np.uint32(size * goes_on + np.uint32(1))
        near = min(np.uint32(depth[at]), np.uint32(near | (goes_on - np.uint32(1))))
        run_of[at], levels[run], sizes[run], nearest[run] = run, flat[at], size, near
        parents[run] = parents[run] if goes_on else np.uint32(run)
        # Of three equal voxels in a row the middle one stands for all, and a run has met all but the last already.
        middles = bits & np.uint32(0b0100100100100)
        bits &= ~(middles << np.uint32(1) | middles >> np.uint32(1))
        bits &= np.uint32(0b1001001001000) if goes_on else np.uint32(0b1111111111110)
        while bits:
            own, other = (
                _root(parents, run),
                _root(parents, np.uint64(run_of[at - shifts[lowest_bit(np.uint64(bits))]])),
            )
            parents[max(own, other)] = min(own, other)
            bits &= bits - np.uint32(1)
    count = np.uint64(0)
    for one in range(np.uint64(1), run + np.uint64(1)):  # a parent comes before its children, and has its zone by now
        parent, level, size, near = parents[one], levels[one], sizes[one], nearest[one]
        if parent == one:
            parents[one], levels[count], sizes[count], nearest[count] = count, level, size, near
            count += np.uint64(1)
        else:
            parents[one] = zone = parents[parent]
            sizes[zone] += size
            nearest[zone] = min(nearest[zone], near)
    return int(count)


@kernel
def _root(parents: np.ndarray, run: np.uint64) -> np.uint64:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = np.uint64(parents[run])
    return run
