"""The nearest neighbours of many rows, for the searches for copies."""

from collections.abc import Iterator

import numpy as np

ALL_COMPARED = 4096  # rows
_PARTITIONS = 3


def blocks(values: np.ndarray, part: int) -> Iterator[np.ndarray]:
    """Yields the sets of rows to compare with one another: all of them, unless they are many.

    Many rows are halved along random directions until no `part` is larger, several times over, so that the time grows
    with their number and not with its square. Close rows nearly always stay together in one of the partitions.
    """
    if len(values) <= ALL_COMPARED:
        yield np.arange(len(values))
        return
    rng, waiting = np.random.default_rng(0), [np.arange(len(values))] * _PARTITIONS
    while waiting:
        if len(rows := waiting.pop()) <= part:
            yield rows
        else:
            direction = np.asarray(rng.standard_normal(values.shape[1]), values.dtype)
            waiting += np.array_split(rows[np.argsort(values[rows] @ direction)], 2)


def squared_distances(values: np.ndarray) -> np.ndarray:
    """Returns the squared distance between every two rows. A row is infinitely far from itself."""
    squares = -2 * values @ values.T
    lengths = np.einsum("ij,ij->i", values, values)
    squares += lengths
    squares += lengths[:, None]
    np.fill_diagonal(squares, np.inf)
    return squares


def nearest_rows(squares: np.ndarray, count: int) -> np.ndarray:
    """Returns each row's nearest rows, the nearest first."""
    nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
    return np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(axis=1), 1)
