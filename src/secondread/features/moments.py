"""What every set's first-order features start from."""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    mean: float
    variance: float
    skewness: float
    kurtosis: float
    """Not the excess. It and the skewness are 0 where nothing varies."""


def moments(values: np.ndarray, shares: np.ndarray) -> Moments:
    """Of rising values, each with its share of the pixels or voxels."""
    if values[0] == values[-1]:
        return Moments(float(values[0]), 0.0, 0.0, 0.0)
    mean = shares @ values
    gaps = values - mean
    weighted = shares * gaps * gaps
    variance = weighted.sum()
    return Moments(mean, variance, weighted @ gaps / variance**1.5, (weighted * gaps) @ gaps / variance**2)


def entropy(counts: np.ndarray) -> float:
    """In bits."""
    shares = counts[counts > 0] / counts.sum()
    return shares @ np.log2(1 / shares)
