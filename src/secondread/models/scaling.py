"""Filling gaps and scaling, by the training rows' statistics."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

_CHUNK = 128  # rows at a time, so that nothing of the table's size is held in float64
_ROW_NORMS = {"l1": 1.0, "l2": 2.0, "max": np.inf}
_SQUASHED_TO, _NORMAL_QUARTILES = 2.5, 1.349  # deviations
_PAIRED_AT_ONCE, _SAME = 1024, 0.9999  # columns, and the correlation of a column with itself or a copy
SCALERS = ("standard", "minmax", "maxabs", "robust", "squashed", *_ROW_NORMS, "none")


@dataclass(frozen=True)
class Scaler:
    columns: np.ndarray
    """Those that are kept. The next three have a value for every column."""
    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    norm: np.ndarray
    """The order of the norm that each row is divided by, or 0."""
    limit: np.ndarray = field(default_factory=lambda: np.array(0.0))
    """What the scaled values level off at, or 0."""
    partners: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    contrasts: np.ndarray = field(default_factory=lambda: np.empty((3, 0), np.float32))
    """For each kept column, if any: its slope on its partner, and the centre and spread of what is left."""

    @classmethod
    def fit(cls, table: np.ndarray, rows: np.ndarray, kind: str = "standard") -> Self:
        """Learns from `rows` of the table alone. A gap takes its column's mean there."""
        chunks, width = np.array_split(rows, -(-len(rows) // _CHUNK)), table.shape[1]
        total, known = np.zeros((2, width))
        low, high = np.full((2, width), np.nan, table.dtype)
        for values in (table[chunk] for chunk in chunks):
            low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
            total += _filled(values, 0).sum(axis=0, dtype=np.float64)
            known += len(values) - np.isnan(values).sum(axis=0, dtype=np.int16)
        mean = total / np.maximum(known, 1)
        low, high = np.nan_to_num([low, high]).astype(np.float64)
        centre, spread = np.zeros(width), np.ones(width)
        if kind in ("standard", "robust", "squashed"):
            gaps = (_filled(table[chunk], mean) - mean for chunk in chunks)
            centre, spread = mean, np.sqrt(sum(np.einsum("ij,ij->j", gap, gap) for gap in gaps) / len(rows))
        if kind in ("robust", "squashed"):
            lower, centre, upper = _quartiles(table, rows, mean)
            between = (upper - lower) / (_NORMAL_QUARTILES if kind == "squashed" else 1)
            spread = np.where(between > 1e-6 * spread, between, spread)
        elif kind == "minmax":
            centre, spread = low, high - low
        elif kind == "maxabs":
            spread = np.maximum(-low, high)
        if kind not in _ROW_NORMS:  # a column that never varied in training says nothing, whatever it holds later
            spread[(high - low <= 4 * np.finfo(table.dtype).eps * np.abs(mean)) | (spread == 0)] = np.inf
        norm, limit = _ROW_NORMS.get(kind, 0.0), _SQUASHED_TO * (kind == "squashed")
        return cls(np.arange(width), mean, centre, spread, np.array(norm), np.array(limit))

    def keeping(self, mask: np.ndarray) -> Self:
        return replace(self, columns=self.columns[mask])

    def contrasting(self, table: np.ndarray, rows: np.ndarray) -> Self:
        """Also gives, for each column, what its most correlated fellow does not explain.

        Radiomic features come in near copies, whose small differences no tree or penalised model would see.
        """
        values = self.transform(table, rows)
        deviations = values.std(axis=0)
        unit = (values - values.mean(axis=0)) / np.where(deviations, deviations * np.float32(len(rows) ** 0.5), np.inf)
        partners, slopes = np.empty(len(deviations), int), np.empty(len(deviations), np.float32)
        for start in range(0, len(deviations), _PAIRED_AT_ONCE):
            block = slice(start, start + _PAIRED_AT_ONCE)
            correlations = unit[:, block].T @ unit
            correlations[np.abs(correlations) > _SAME] = 0
            partners[block] = np.abs(correlations).argmax(axis=1)
            slopes[block] = correlations[np.arange(len(correlations)), partners[block]]
        slopes *= deviations / np.where(deviations, deviations, np.inf)[partners]
        left = Scaler.fit(values - slopes * values[:, partners], np.arange(len(rows)), "squashed")
        return replace(self, partners=partners, contrasts=np.array([slopes, left.centre, left.spread], np.float32))

    def transform(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scaled, kept = np.empty((len(rows), len(self.columns)), np.float32), self.columns
        for start in range(0, len(rows), _CHUNK):
            whole = _filled(table[rows[start : start + _CHUNK]], self.fill)
            values = whole.take(kept, axis=1) - self.centre[kept]
            values /= self.spread[kept]
            if self.norm:
                values /= np.linalg.norm(whole.astype(np.float64), float(self.norm), axis=1, keepdims=True) + 1e-300
            scaled[start : start + _CHUNK] = values.clip(-1e6, 1e6, out=values)  # no kernel may overflow
        if self.limit:
            _squash(scaled, float(self.limit))
        if not len(self.partners):
            return scaled
        slopes, centre, spread = self.contrasts
        return np.hstack(
            [scaled, _squash((scaled - slopes * scaled[:, self.partners] - centre) / spread, _SQUASHED_TO)]
        )


def _quartiles(table: np.ndarray, rows: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """NumPy sorts contiguous values twice as fast as it finds percentiles among them."""
    places = (len(rows) - 1) * np.array([0.25, 0.5, 0.75])
    below, above, found = np.floor(places).astype(int), np.ceil(places).astype(int), np.empty((table.shape[1], 3))
    for block in (slice(start, start + _CHUNK) for start in range(0, len(found), _CHUNK)):
        ranked = _filled(table[rows, block], fill[block]).T.copy()
        ranked.sort()
        found[block] = ranked[:, below] + (ranked[:, above] - ranked[:, below]) * (places - below)
    return found.T.copy()


def _squash(values: np.ndarray, limit: float) -> np.ndarray:
    values /= limit
    return np.multiply(np.tanh(values, out=values), limit, out=values)


def _filled(values: np.ndarray, fill: np.ndarray | float) -> np.ndarray:
    missing = np.isnan(values)
    return np.where(missing, fill, values) if missing.any() else values
