"""Filling gaps and scaling, by the training rows' statistics."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

_CHUNK = 128  # rows at a time, so that nothing of the table's size is held in float64
_ROW_NORMS = {"l1": 1.0, "l2": 2.0, "max": np.inf}
_SQUASHED_TO, _NORMAL_QUARTILES = 2.5, 1.349  # deviations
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
            lower, centre, upper = np.percentile(_filled(table[rows], mean), [25, 50, 75], axis=0).astype(np.float64)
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

    def transform(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scaled, kept = np.empty((len(rows), len(self.columns)), np.float32), self.columns
        for start in range(0, len(rows), _CHUNK):
            whole = _filled(table[rows[start : start + _CHUNK]], self.fill)
            values = whole.take(kept, axis=1) - self.centre[kept]
            values /= self.spread[kept]
            if self.norm:
                values /= np.linalg.norm(whole.astype(np.float64), float(self.norm), axis=1, keepdims=True) + 1e-300
            scaled[start : start + _CHUNK] = values.clip(-1e6, 1e6, out=values)  # no kernel may overflow
        if limit := float(self.limit):
            scaled /= limit
            np.multiply(np.tanh(scaled, out=scaled), limit, out=scaled)
        return scaled


def _filled(values: np.ndarray, fill: np.ndarray | float) -> np.ndarray:
    missing = np.isnan(values)
    return np.where(missing, fill, values) if missing.any() else values
