"""The cross-validated k-NN error of many column subsets at once. docs/selection.md describes the method."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from secondread.device import has_cuda
from secondread.parallel import worker_count
from secondread.selection.lanes import WIDTH
from secondread.selection.layout import aligned, blocked_table, lay_out
from secondread.selection.neighbors import SQUARE, TILE, merge, nearest, pack
from secondread.selection.teams import form_teams, group_columns
from secondread.selection.votes import vote

# Work is counted in products of two values, some 40 to the nanosecond.
_WORTH_A_THREAD, _WORTH_A_SHARE, _WORTH_A_GPU = 2e7, 2.5e7, 5e8
_COST_OF_A_SEARCH = 30  # in columns
_FOUND_BYTES = 200 << 20


class SubsetScorer:
    """Agrees with `KNeighborsClassifier(neighbors)` on X as given; equal distances go to the earlier row.

    `splits` is a list of (train, test) index arrays. They may overlap, and need not cover every row.
    With `balanced`, the error is 1 minus the mean recall of the classes. `n_jobs=None` uses every core.
    `device` is "cpu", a PyTorch device such as "cuda:1", or "auto": a CUDA card, if there is one and the
    table is large. Neither changes the result.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        splits: Iterable[tuple[Any, Any]],
        neighbors: int = 5,
        n_jobs: int | None = None,
        balanced: bool = False,
        device: Any = "auto",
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
        self._jobs = worker_count(n_jobs)
        self._layout = layout = lay_out(pairs, len(X))
        self._table = blocked_table(self._X, layout)
        classes, labels = np.unique(y, return_inverse=True)
        self._vote = partial(vote, self._X, self._table, layout, labels[layout.source], len(classes), neighbors)

        self._truth = labels[layout.source].reshape(-1, WIDTH)[layout.block].astype(np.int32)
        self._weights = layout.tested.astype(float)
        if balanced:
            self._weights /= np.bincount(self._truth.ravel(), self._weights.ravel()).clip(1)[self._truth]
        # Rows found beyond the k nearest show how close the choice was. If all are close the query is searched
        # again, which on a wide table is dear enough to pay for a second.
        spare = 1 + (X.shape[1] > 300)
        # A lane that is not tested starts with a distance that nothing beats.
        self._unsearched = np.zeros((len(layout.tested), neighbors + spare, 2, WIDTH), np.float32)
        self._unsearched[:, :, 0] = np.where(layout.tested, np.inf, -np.inf)[:, None]
        self._work = sum(len(train) * len(test) for train, test in pairs) * (X.shape[1] / 4 + _COST_OF_A_SEARCH) / 2
        self._card = None
        if device != "cpu" and (device != "auto" or (self._work > _WORTH_A_GPU and has_cuda())):
            from secondread.selection.card import Card

            with self._off_a_full_card():
                self._card = Card(self._table, layout, self._unsearched, "cuda" if device == "auto" else device)

    @contextmanager
    def _off_a_full_card(self) -> Iterator[None]:
        from torch import OutOfMemoryError

        try:
            yield
        except OutOfMemoryError:
            self._card = None

    def errors(self, masks: Any) -> np.ndarray:
        """The pooled error of each Boolean row. A row that keeps nothing has error 1."""
        masks = np.atleast_2d(masks)
        if masks.shape[1:] != self._X.shape[1:] or (masks.dtype != bool and ((masks != 0) & (masks != 1)).any()):
            raise ValueError(f"masks must be Boolean rows of {self._X.shape[1]} columns.")
        masks, errors = np.require(masks, bool, ["C", "W"]), np.ones(len(masks))
        room = max(1, _FOUND_BYTES // self._unsearched.nbytes)
        threads = max(1, min(self._jobs, room, int(self._work * len(masks) / _WORTH_A_THREAD)))
        # Threads share the blocks of one large team, or else take a small team each.
        shares = min(self._work / _WORTH_A_SHARE, (len(self._table) / TILE) ** 2 / 4)
        parts = threads if self._card else max(1, min(threads, int(shares)))
        if self._card:
            teams = self._card.teams(masks)
        else:
            teams = form_teams(masks, min(room // threads, -(-len(masks) // (threads // parts))))
        with _mapper(threads // parts) as each_team, _mapper(parts * (threads // parts) if parts > 1 else 1) as each:
            for team, found in zip(teams, each_team(partial(self._score, masks, each, parts), teams), strict=True):
                errors[team] = found
        return errors

    def _score(self, masks: np.ndarray, each: Callable[..., Iterator[Any]], parts: int, team: np.ndarray) -> np.ndarray:
        members, searched = masks[team], None
        if self._card:
            with self._off_a_full_card():
                searched = self._card.search(members)
        norms, found = searched or self._search(masks, team, each, parts)
        predicted = np.zeros((len(team), *self._truth.shape), np.int32)
        list(each(lambda part: self._vote(members, norms, found, predicted, part, parts), range(parts)))
        return ((predicted != self._truth) * self._weights).reshape(len(team), -1).sum(axis=1) / self._weights.sum()

    def _search(
        self, masks: np.ndarray, team: np.ndarray, each: Callable[..., Iterator[Any]], parts: int
    ) -> tuple[np.ndarray, np.ndarray]:
        groups, blocks = group_columns(masks, team), len(self._table)
        packed, norms = aligned(blocks, len(groups.columns), WIDTH), np.empty((len(team), blocks * WIDTH), np.float32)
        list(each(lambda part: pack(self._table, groups, part, parts, packed, norms), range(parts)))

        def search(part: int) -> np.ndarray:
            found, sums = aligned(len(team), *self._unsearched.shape), aligned((1 + TILE**2 * len(team)) * SQUARE)
            found[:] = self._unsearched
            nearest(packed, groups, self._layout, norms, part, parts, sums, found)
            return found

        found, *others = each(search, range(parts))
        for other in others:
            merge(other, found)
        return norms, found


@contextmanager
def _mapper(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """joblib's pools poll for their results, which takes longer than a small population does."""
    if threads == 1:
        yield map
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield pool.map
