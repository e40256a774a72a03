"""The kernels behind `SubsetScorer`. Rows are in the scorer's order; a member is one subset of a team."""

from typing import NamedTuple

import numpy as np

from secondread.kernel import fast_kernel, kernel


class Groups(NamedTuple):
    """Columns, in runs that the same members keep."""

    columns: np.ndarray
    bounds: np.ndarray
    keepers: np.ndarray


class Queries(NamedTuple):
    """A query is one row tested in one split. Row i has the queries from first[i] up to first[i + 1]."""

    first: np.ndarray
    split: np.ndarray
    trained: np.ndarray
    """[split, row]: how often the row is in that training part."""
    source: np.ndarray
    """Each row's place in the caller's table."""


class Candidates(NamedTuple):
    """[member, query, rank], nearest first."""

    distances: np.ndarray
    rows: np.ndarray


@fast_kernel
def squared_norms(table: np.ndarray, groups: Groups, partial: np.ndarray, norms: np.ndarray) -> None:
    for group in range(len(groups.keepers)):
        for i in range(len(partial)):
            partial[i] = 0
        for place in range(groups.bounds[group], groups.bounds[group + 1]):
            values = table[groups.columns[place]]
            for i in range(len(partial)):
                partial[i] += values[i] * values[i]
        _share(partial, groups.keepers[group], norms)


@kernel
def nearest(
    table: np.ndarray,
    groups: Groups,
    bounds: np.ndarray,
    tile_pairs: np.ndarray,
    queries: Queries,
    norms: np.ndarray,
    reach: np.ndarray,
    scratch: np.ndarray,
    products: np.ndarray,
    found: Candidates,
) -> None:
    """`table` is columns by rows. reach[member, row] is the distance that a new candidate must beat."""
    members = len(norms)
    for pair in range(len(tile_pairs)):
        top, left = bounds[tile_pairs[pair, 0]], bounds[tile_pairs[pair, 1]]
        height, width = bounds[tile_pairs[pair, 0] + 1] - top, bounds[tile_pairs[pair, 1] + 1] - left
        product = products[members, : height * width]
        for member in range(members):
            for k in range(height * width):
                products[member, k] = 0
        for group in range(len(groups.keepers)):
            columns = groups.columns[groups.bounds[group] : groups.bounds[group + 1]]
            down, across = (
                _gather(table, columns, top, height, scratch[0]),
                _gather(table, columns, left, width, scratch[1]),
            )
            np.dot(down.T, across, product.reshape(height, width))
            _share(product, groups.keepers[group], products[:members])
        for member in range(members):
            norm, limit = norms[member], reach[member]
            other_norms, other_limits = norm[left:], limit[left:]
            distances, rows = found.distances[member], found.rows[member]
            for i in range(top, top + height):
                line = products[member, (i - top) * width :]
                for j in range(width):
                    distance = norm[i] + other_norms[j] - np.float32(2) * line[j]
                    if distance < limit[i]:
                        limit[i] = _offer(i, left + j, distance, queries, distances, rows)
                    if distance < other_limits[j] and top != left:
                        other_limits[j] = _offer(left + j, i, distance, queries, distances, rows)


@kernel
def _gather(table: np.ndarray, columns: np.ndarray, start: int, size: int, room: np.ndarray) -> np.ndarray:
    block = room[: len(columns) * size].reshape(len(columns), size)
    for k in range(len(columns)):
        values = table[columns[k], start:]
        for i in range(size):
            block[k, i] = values[i]
    return block


@kernel
def _share(part: np.ndarray, keepers: int, sums: np.ndarray) -> None:
    for member in range(len(sums)):
        if keepers >> member & 1:
            for k in range(len(part)):
                sums[member, k] += part[k]


@kernel
def _offer(
    row: int, other: int, distance: np.float32, queries: Queries, distances: np.ndarray, rows: np.ndarray
) -> np.float32:
    """Enters `other` for each of the row's queries that may use it, and returns the row's new reach."""
    last = distances.shape[1] - 1
    reach = np.float32(-np.inf)
    for query in range(queries.first[row], queries.first[row + 1]):
        for _ in range(queries.trained[queries.split[query], other]):
            if distance < distances[query, last]:
                rank = last
                while rank > 0 and distances[query, rank - 1] > distance:
                    distances[query, rank], rows[query, rank] = (distances[query, rank - 1], rows[query, rank - 1])
                    rank -= 1
                distances[query, rank], rows[query, rank] = distance, other
        if distances[query, last] > reach:
            reach = distances[query, last]
    return reach


@kernel
def exact_distances(X: np.ndarray, columns: np.ndarray, row: int, others: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(others)):
        total = 0.0
        for column in columns:
            gap = np.float64(X[row, column]) - np.float64(X[others[k], column])
            total += gap * gap
        out[k] = total
