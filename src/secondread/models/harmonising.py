"""ComBat (Johnson, Li and Rabinovic 2007): removing each site's shift and scale from every feature.

The label is never a covariate, since a new case has none.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ROUNDS = 30


@dataclass(frozen=True)
class Harmoniser:
    """[site, feature]. The last row, which site -1 takes, changes nothing: an unseen site is left as it is."""

    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, sites: np.ndarray, known: np.ndarray, count: int, adjusted: np.ndarray) -> Self:
        """`sites` are codes below `count`. Only the `known` sites and the `adjusted` columns are changed."""
        gain, offset = np.ones((count + 1, values.shape[1])), np.zeros((count + 1, values.shape[1]))
        if len(known) < 2:
            return cls(gain, offset)
        parts = [np.ma.masked_invalid(values[sites == site].astype(np.float64)) for site in known]
        sizes = np.array([part.count(axis=0) for part in parts])
        means = np.array([part.mean(axis=0).filled(0) for part in parts])
        squares = sizes * np.array([part.var(axis=0).filled(0) for part in parts])
        total = np.maximum(sizes.sum(axis=0), 1)
        grand, spread = (sizes * means).sum(axis=0) / total, np.sqrt(squares.sum(axis=0) / total)
        for site, size, mean, square in zip(known, sizes, means, squares, strict=True):
            columns = np.flatnonzero(adjusted & (size > 1) & (square > 1e-20 * size * mean**2))
            centre, unit = grand[columns], spread[columns]
            shift, variance = _shrunk((mean[columns] - centre) / unit, square[columns] / unit**2, size[columns])
            gain[site, columns] = variance**-0.5
            offset[site, columns] = centre - (centre + shift * unit) * variance**-0.5
        return cls(gain, offset)

    def apply(self, table: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """The table's last two axes are cases and features."""
        return table * self.gain.astype(table.dtype)[sites] + self.offset.astype(table.dtype)[sites]


def _shrunk(shift: np.ndarray, squares: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One site's shifts and variances, drawn towards those of its other features by a normal and an inverse
    gamma prior."""
    variance = squares / (size - 1)
    if len(shift) < 3 or not np.ptp(variance):
        return shift, variance
    usual, spread = shift.mean(), shift.var(ddof=1)
    shape = 2 + variance.mean() ** 2 / variance.var(ddof=1)
    scale, posterior = variance.mean() * (shape - 1), shift
    for _ in range(_ROUNDS):
        posterior = (size * spread * shift + variance * usual) / (size * spread + variance)
        variance = (scale + (squares + size * (shift - posterior) ** 2) / 2) / (size / 2 + shape - 1)
    return posterior, variance
