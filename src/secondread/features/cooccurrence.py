"""Counting pairs of grey levels, in any number of dimensions."""

from collections.abc import Sequence

import numpy as np

from secondread.kernel import kernel


def cooccurrence(levels: np.ndarray, totals: np.ndarray, offsets: Sequence[Sequence[int]]) -> np.ndarray:
    """For each offset, how often level i has level j at that offset from it.

    `levels` is 8-bit and runs from 1, with 0 outside the region. `totals[i - 1]` counts the pixels of level i.
    """
    steps = np.array(offsets)
    # Padded with "outside" and flattened, an offset is one fixed shift that needs no bounds check.
    shape = np.add(levels.shape, np.abs(steps).max(axis=0))
    shifts = steps @ np.append(np.cumprod(shape[:0:-1])[::-1], 1)
    margin, size = int(np.abs(shifts).max()), int(shape.prod())
    length = -(-size // 8) * 8
    flat = np.zeros(margin + length + margin, np.uint8)
    flat[margin : margin + size].reshape(shape)[tuple(map(slice, levels.shape))] = levels

    count = len(totals)
    tables = np.zeros((len(steps), 2, count + 1, count + 1), np.int32)
    unequal = np.empty(length // 8 + 1, np.uint32)
    here = flat[margin : margin + length]
    for shift, table in zip(shifts.tolist(), tables, strict=True):
        _count_unequal(here, flat[margin + shift : margin + shift + length], unequal, table)
    matrices = tables.sum(axis=1)[:, 1:]
    diagonal = np.arange(count)
    matrices[:, diagonal, diagonal + 1] += totals - matrices.sum(axis=2)
    return matrices[:, :, 1:]


@kernel
def _count_unequal(here: np.ndarray, there: np.ndarray, unequal: np.ndarray, table: np.ndarray) -> None:
    """Skips each run of eight equal pairs, which is most of a smooth image. They lie on the diagonal,
    where the caller restores them from the totals."""
    words_here, words_there = here.view(np.uint64), there.view(np.uint64)
    found = np.uint64(0)
    for word in range(len(words_here)):
        unequal[found] = word
        found += np.uint64(words_here[word] != words_there[word])
    for word in unequal[:found]:
        for k in range(8):
            at = np.uint64(8 * word + k)
            table[k & 1, here[at], there[at]] += 1
