"""Filling gaps and standardising, by the training rows' statistics."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_CHUNK = 128  # rows at a time, so that nothing of the table's size is held in float64


@dataclass(frozen=True)
class Scaler:
    columns: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, table: np.ndarray, rows: np.ndarray) -> Self:
        """Learns from `rows` of the table alone. A gap takes its column's mean there."""
        chunks = np.array_split(rows, -(-len(rows) // _CHUNK))
        total, known, squares = np.zeros((3, table.shape[1]))
        low, high = np.full((2, table.shape[1]), np.nan, table.dtype)
        for values in (table[chunk] for chunk in chunks):
            low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
            total += _filled(values, 0).sum(axis=0, dtype=np.float64)
            known += len(values) - np.isnan(values).sum(axis=0, dtype=np.int16)
        mean = total / np.maximum(known, 1)
        for chunk in chunks:
            gaps = _filled(table[chunk], mean) - mean
            squares += np.einsum("ij,ij->j", gaps, gaps)
        deviation = np.sqrt(squares / len(rows))
        # A column that never varied in training says nothing, whatever it holds later.
        deviation[~(high - low > 4 * np.finfo(table.dtype).eps * np.abs(mean)) | (deviation == 0)] = np.inf
        return cls(np.arange(table.shape[1]), mean, deviation)

    def keeping(self, mask: np.ndarray) -> Self:
        return type(self)(self.columns[mask], self.mean[mask], self.deviation[mask])

    def transform(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scaled = np.empty((len(rows), len(self.columns)), np.float32)
        for start in range(0, len(rows), _CHUNK):
            values = _filled(table[rows[start : start + _CHUNK]].take(self.columns, axis=1), self.mean) - self.mean
            values /= self.deviation
            scaled[start : start + _CHUNK] = values.clip(-1e6, 1e6, out=values)  # no kernel may overflow
        return scaled


def _filled(values: np.ndarray, fill: np.ndarray | float) -> np.ndarray:
    missing = np.isnan(values)
    return np.where(missing, fill, values) if missing.any() else values
