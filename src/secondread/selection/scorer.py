"""The cross-validated k-NN error of many column subsets at once.

Nearly all the cost is the product of the table with itself, and three things cut it. Tiles of rows
that no split compares are skipped. The subsets are scored in teams, and the columns that the same
members keep are multiplied once for all of them. And the product runs in float32, with any choice of
neighbour that rounding could have changed settled again in float64.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from secondread.parallel import each, worker_count
from secondread.selection import neighbors as kernels

_TILE = 384
_SPARE = 3  # candidates kept beyond the k nearest, for the float64 check
_MAX_TEAM = 6
_BATCH = 60  # subsets shared out into teams at a time
_COST_OF_A_SUM = 8  # adding one tile to another, in columns multiplied


class SubsetScorer:
    """Agrees with `KNeighborsClassifier(neighbors)` on X as given; equal distances go to the earlier row.

    `splits` is a list of (train, test) index arrays. They may overlap, and need not cover every row.
    With `balanced`, the error is 1 minus the mean recall of the classes.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        splits: Iterable[tuple[Any, Any]],
        neighbors: int = 5,
        n_jobs: int | None = 1,
        balanced: bool = False,
    ) -> None:
        X = np.asarray(X)
        self._X = np.require(X, X.dtype if X.dtype == np.float32 else np.float64, ["C", "W"])
        if X.ndim != 2 or not X.size or np.shape(y) != X.shape[:1]:
            raise ValueError(f"X must be rows by columns with one y per row, not {X.shape} with {np.shape(y)}.")
        rows = np.arange(len(X))
        pairs = [(rows[train], rows[test]) for train, test in splits]
        if not any(len(test) for _, test in pairs):
            raise ValueError("splits must hold at least one test row.")
        if not 1 <= neighbors <= (fewest := min(len(train) for train, _ in pairs)):
            raise ValueError(f"neighbors must be from 1 to {fewest}, the smallest training part, not {neighbors}.")
        self._neighbors, self._jobs = neighbors, worker_count(n_jobs)

        trained, tested = (
            np.array([np.bincount(pair[side], minlength=len(X)).astype(np.uint16) for pair in pairs]) for side in (0, 1)
        )
        order, self._bounds = _tiles(trained > 0, tested > 0)
        trained, tested = np.ascontiguousarray(trained[:, order]), tested[:, order]
        in_train, in_test = (np.logical_or.reduceat(part > 0, self._bounds[:-1], axis=1) for part in (trained, tested))
        compared = in_test.T.astype(np.float32) @ in_train.astype(np.float32)
        self._tile_pairs = np.ascontiguousarray(np.argwhere(np.triu(compared + compared.T)))

        query_row, query_split = np.nonzero(tested.T)
        self._weights = tested[query_split, query_row].astype(float)
        first_query = np.searchsorted(query_row, np.arange(len(order) + 1))
        self._queries = kernels.Queries(first_query, np.ascontiguousarray(query_split), trained, order)
        self._labels = np.unique(y, return_inverse=True)[1][order]
        self._truth = self._labels[query_row]
        if balanced:
            self._weights /= np.bincount(self._truth, self._weights)[self._truth]
        self._columns = _centred_columns(self._X, order)

    def errors(self, masks: Any) -> np.ndarray:
        """The pooled error of each Boolean row. A row that keeps nothing has error 1."""
        masks = np.atleast_2d(masks)
        if masks.ndim != 2 or masks.shape[1] != self._X.shape[1] or ((masks != 0) & (masks != 1)).any():
            raise ValueError(f"masks must be Boolean rows of {self._X.shape[1]} columns.")
        masks = masks.astype(bool)
        errors = np.ones(len(masks))
        kept = np.flatnonzero(masks.any(axis=1))
        teams = [team for start in range(0, len(kept), _BATCH) for team in _teams(masks, kept[start : start + _BATCH])]
        for team, found in zip(teams, each(lambda team: self._score(masks[team]), teams, self._jobs), strict=True):
            errors[team] = found
        return errors

    def _score(self, masks: np.ndarray) -> list[float]:
        keepers = _keepers(masks)
        by_keepers = np.argsort(keepers, kind="stable")[np.count_nonzero(keepers == 0) :]
        shape = (len(masks), len(self._truth), self._neighbors + _SPARE)
        found = kernels.Candidates(np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32))
        norms = np.zeros((len(masks), len(self._labels)), np.float32)
        reach = np.tile(np.where(np.diff(self._queries.first), np.inf, -np.inf).astype(np.float32), (len(masks), 1))
        runs = np.union1d(np.flatnonzero(np.diff(keepers[by_keepers])) + 1, np.arange(0, len(by_keepers), 1024))
        groups = kernels.Groups(by_keepers, np.append(runs, len(by_keepers)), keepers[by_keepers[runs]])
        scratch = np.empty((2, _TILE * np.diff(groups.bounds).max()), np.float32)
        products = np.empty((len(masks) + 1, _TILE * _TILE), np.float32)
        kernels.squared_norms(self._columns, groups, np.empty_like(norms[0]), norms)
        kernels.nearest(
            self._columns, groups, self._bounds, self._tile_pairs, self._queries, norms, reach, scratch, products, found
        )
        return [self._error(*member) for member in zip(masks, norms, *found, strict=True)]

    def _error(self, mask: np.ndarray, norms: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> float:
        k, queries = self._neighbors, self._queries
        query_row = np.repeat(np.arange(len(norms)), np.diff(queries.first))
        # A neighbour's squared norm is at most twice the query's plus twice their squared distance.
        doubt = 3e-6 * (3 * norms[query_row] + 2 * distances[:, k - 1]) + 1e-30
        contested = (distances <= (distances[:, k - 1] + doubt)[:, None]) & (
            distances >= (distances[:, k] - doubt)[:, None]
        )
        labels = self._labels[rows]
        # An order in doubt matters between classes, or where it reaches past the candidates that were kept.
        unsure = (contested & (labels != labels[:, [k - 1]])).any(axis=1) | contested[:, -1]
        columns = np.flatnonzero(mask)
        for query in np.flatnonzero(unsure):
            counts = queries.trained[queries.split[query]]
            pool = np.repeat(np.arange(len(counts)), counts) if contested[query, -1] else rows[query][rows[query] >= 0]
            sources = queries.source[pool]
            exact = np.empty(len(pool))
            kernels.exact_distances(self._X, columns, queries.source[query_row[query]], sources, exact)
            rows[query, :k] = pool[np.lexsort((sources, exact))[:k]]
        votes = np.zeros((len(rows), self._labels.max() + 1), np.int32)
        for column in self._labels[rows[:, :k]].T:
            votes[np.arange(len(rows)), column] += 1
        return float(self._weights @ (votes.argmax(axis=1) != self._truth) / self._weights.sum())


def _tiles(trained: np.ndarray, tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the rows in use that puts those with the same part in every split together, and its tiles."""
    roles = np.packbits(np.vstack([tested, trained]), axis=0)
    used = np.flatnonzero(roles.any(axis=0))
    order = used[np.lexsort(roles[::-1, used])]
    changes = np.flatnonzero((roles[:, order[1:]] != roles[:, order[:-1]]).any(axis=0)) + 1
    cuts = [0]
    for change in changes.tolist():  # short runs share a tile
        if change - cuts[-1] >= _TILE // 6:
            cuts.append(change)
    pieces = [
        np.linspace(start, stop, -(-(stop - start) // _TILE) + 1).round()[1:]
        for start, stop in pairwise([*cuts, len(order)])
    ]
    return order, np.concatenate([[0], *pieces]).astype(np.int64)


def _centred_columns(X: np.ndarray, order: np.ndarray) -> np.ndarray:
    """X transposed, centred and brought near 1, so that float32 keeps the distances."""
    low, high = float(X.min()), float(X.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("X holds NaN or infinity. Impute missing values first.")
    centre = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
    factor = 2.0 ** -np.clip(np.frexp(high - low)[1] - 8, -100, 900)
    columns = np.empty((X.shape[1], len(order)), np.float32)
    for start in range(0, len(order), 64):
        columns[:, start : start + 64] = ((X[order[start : start + 64]] - centre) * float(factor)).T
    return columns


def _keepers(masks: np.ndarray) -> np.ndarray:
    """For each column, a bit for each member that keeps it."""
    return (masks << np.arange(len(masks), dtype=np.uint8)[:, None]).sum(axis=0, dtype=np.uint8)


def _teams(masks: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """The cheapest even division into teams: larger ones multiply fewer columns but add up more tiles."""

    def cost(team: np.ndarray) -> int:
        sizes = np.bincount(_keepers(masks[team]))[1:]
        return int(sizes.sum() + _COST_OF_A_SUM * (np.bitwise_count(np.flatnonzero(sizes) + 1) + 1).sum())

    counts = sorted({-(-len(members) // size) for size in range(1, _MAX_TEAM + 1)})
    return min((np.array_split(members, count) for count in counts), key=lambda teams: sum(map(cost, teams)))
