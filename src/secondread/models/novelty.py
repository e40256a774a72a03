"""Whether a case is unlike the training cases: by its distance from its nearest few, in each of several views."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from secondread.models.rows import Rows, mean_squares
from secondread.models.scaling import Scaler

LOOK = "look"
MOST_ANCHORS = 1000
_NEAREST = 3
_CHUNK = 1024  # rows
_FARTHEST = 5  # deviations; no one feature may outweigh the rest


@dataclass(frozen=True)
class Neighbourhood:
    """The training cases in one view."""

    view: np.ndarray
    """Its columns."""
    scaler: Scaler
    anchors: np.ndarray
    reach: np.ndarray
    """The distance beyond which a case is unlike them."""

    @classmethod
    def fit(cls, table: np.ndarray, view: np.ndarray, rows: np.ndarray, patients: np.ndarray, share: float) -> Self:
        """About `share` of new patients' cases lie beyond the reach, as that of `rows` do from other patients'."""
        values, every = table[np.ix_(rows, view)], np.arange(len(rows))
        scaler = Scaler.fit(values, every)
        anchors = scaler.transform(values, every).clip(-_FARTHEST, _FARTHEST)
        distances = _without_gaps(Rows(anchors, anchors).distances, np.isnan(values), anchors)
        distances[patients[rows, None] == patients[rows]] = np.inf
        ranked = np.sort(_nearest(distances))
        place = int(np.ceil((len(rows) + 1) * (1 - share)))
        # Too few cases to show so rare a distance: their largest is stretched by the spread of the upper half.
        reach = ranked[place - 1] if place <= len(rows) else ranked[-1] + (ranked[-1] - np.median(ranked)) / 4
        return cls(view, scaler, anchors, np.array(reach + 1e-6))

    @cached_property
    def _lengths(self) -> np.ndarray:
        return mean_squares(self.anchors)

    def excludes(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        nearest = []
        for chunk in np.array_split(rows, 1 + len(rows) // _CHUNK):
            values = table[np.ix_(chunk, self.view)]
            scaled = self.scaler.transform(values, np.arange(len(chunk))).clip(-_FARTHEST, _FARTHEST)
            distances = Rows(scaled, self.anchors, self._lengths).distances
            nearest.append(_nearest(_without_gaps(distances, np.isnan(values), self.anchors)))
        return np.concatenate(nearest) > self.reach


def _without_gaps(distances: np.ndarray, empty: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Returns the mean squared distances over the values that each row has.

    A missing value is scaled to 0, which for a category such as sex lies far from every real case.
    """
    if not empty.any():
        return distances
    known = np.maximum(np.sum(~empty, axis=1, keepdims=True), 1)
    return (distances * empty.shape[1] - empty @ np.square(anchors, dtype=np.float64).T) / known


def _nearest(distances: np.ndarray) -> np.ndarray:
    nearest = np.sort(distances, axis=1)[:, :_NEAREST]
    known = np.isfinite(nearest)
    return np.sum(nearest, axis=1, where=known) / np.maximum(known.sum(axis=1), 1)


def unlike(known: dict[str, Neighbourhood], table: np.ndarray, look: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """Whether each row lies outside any neighbourhood. That of `LOOK` is of the cases' look, not their features."""
    outside = np.zeros(len(rows), bool)
    for name, one in known.items() if len(rows) else ():
        outside |= one.excludes(look if name == LOOK and look is not None else table, rows)
    return outside
