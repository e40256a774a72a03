"""Counting pairs of grey levels, in any number of dimensions."""

from collections.abc import Sequence

import numpy as np

from secondread.kernel import kernel


def _flattened(levels: np.ndarray, offsets: Sequence[Sequence[int]]) -> tuple[np.ndarray, slice, list[int]]:
    """`levels` padded with zeros and flattened, so that an offset is one shift that needs no bounds check.

    Also gives the part that holds the levels, which is a whole number of 64-bit words, and the shifts.
    """
    steps = np.array(offsets)
    shape = np.add(levels.shape, np.abs(steps).max(axis=0))
    shifts = steps @ np.append(np.cumprod(shape[:0:-1])[::-1], 1)
    margin, size = int(np.abs(shifts).max()), int(shape.prod())
    length = -(-size // 8) * 8
    flat = np.zeros(margin + length + margin, levels.dtype)
    flat[margin : margin + size].reshape(shape)[tuple(map(slice, levels.shape))] = levels
    return flat, slice(margin, margin + length), shifts.tolist()


def cooccurrence(levels: np.ndarray, totals: np.ndarray, offsets: Sequence[Sequence[int]]) -> np.ndarray:
    """For each offset, how often level i has level j at that offset from it.

    `levels` has 8 or 16 bits and runs from 1, with 0 outside the region. `totals[i - 1]` counts level i.
    """
    flat, part, shifts = _flattened(levels, offsets)
    count, lanes = len(totals), tuple(range(8 // levels.itemsize))
    tables = np.zeros((len(shifts), 2, count + 1, count + 1), np.int32)
    unequal = np.empty(len(flat) // len(lanes) + 1, np.uint32)
    for shift, table in zip(shifts, tables, strict=True):
        _count_unequal(flat[part], flat[part.start + shift : part.stop + shift], lanes, unequal, table)
    matrices = tables.sum(axis=1)[:, 1:]
    diagonal = np.arange(count)
    matrices[:, diagonal, diagonal + 1] += totals - matrices.sum(axis=2)
    return matrices[:, :, 1:]


@kernel
def _count_unequal(
    here: np.ndarray, there: np.ndarray, lanes: tuple[int, ...], unequal: np.ndarray, table: np.ndarray
) -> None:
    """Skips each 64-bit word of equal pairs, which is most of a smooth image and all that is outside a mask.
    They lie on the diagonal, where the caller restores them from the totals."""
    words_here, words_there = here.view(np.uint64), there.view(np.uint64)
    found = np.uint64(0)
    for word in range(len(words_here)):
        unequal[found] = word
        found += np.uint64(words_here[word] != words_there[word])
    for word in unequal[:found]:
        for k in range(len(lanes)):
            at = np.uint64(len(lanes) * word + k)
            table[k & 1, here[at], there[at]] += 1
