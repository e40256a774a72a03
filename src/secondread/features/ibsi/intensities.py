"""The families that ignore where a voxel lies: statistics, the histogram and the intensity-volume histogram.

Each works on a region's distinct values and their counts, which for whole numbers are few.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from secondread.features.ibsi.processing import is_whole
from secondread.features.ibsi.settings import OPEN, Radiomics
from secondread.features.moments import entropy, moments

_USUAL_IVH_BINS = 1000


class Tally(NamedTuple):
    values: np.ndarray
    """Rising."""
    counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        return cls(*np.unique(values, return_counts=True))

    def percentiles(self, *shares: float) -> np.ndarray:
        """Between the two nearest voxels, as NumPy's."""
        ends = np.cumsum(self.counts)
        places = np.multiply(shares, ends[-1] - 1)
        below, above = (self.values[np.searchsorted(ends, near(places), "right")] for near in (np.floor, np.ceil))
        return below + (above - below) * (places - np.floor(places))


def statistics(tally: Tally) -> dict[str, float]:
    squares = tally.counts @ tally.values**2
    found = _spread(tally) | {"energy": squares, "rms": math.sqrt(squares / tally.counts.sum())}
    return {f"stat_{name}": value for name, value in found.items()}


def histogram(totals: np.ndarray) -> dict[str, float]:
    """`totals` counts the voxels of each grey level, from 1."""
    used = np.flatnonzero(totals)
    shares, slopes = totals[used] / totals.sum(), np.gradient(totals) if len(totals) > 1 else np.zeros(1)
    modes = np.flatnonzero(totals == totals.max()) + 1
    found = _spread(Tally(used + 1.0, totals[used]))
    found |= {
        "mode": modes[np.abs(modes - found["mean"]).argmin()],
        "entropy": entropy(totals),
        "uniformity": shares @ shares,
        "max_grad": slopes.max(),
        "max_grad_g": int(slopes.argmax()) + 1,
        "min_grad": slopes.min(),
        "min_grad_g": int(slopes.argmin()) + 1,
    }
    return {f"ih_{name}": value for name, value in found.items()}


def _spread(tally: Tally) -> dict[str, float]:
    values, shares = tally.values, tally.counts / tally.counts.sum()
    mean, variance, skewness, kurtosis = moments(values, shares)
    p10, p25, median, p75, p90 = tally.percentiles(0.1, 0.25, 0.5, 0.75, 0.9)
    middle = slice(np.searchsorted(values, p10), np.searchsorted(values, p90, "right"))
    inner = shares[middle] / (shares[middle].sum() or 1)
    return {
        "mean": mean,
        "var": variance,
        "skew": skewness,
        "kurt": kurtosis - 3 if variance else 0.0,
        "median": median,
        "min": values[0],
        "p10": p10,
        "p90": p90,
        "max": values[-1],
        "iqr": p75 - p25,
        "range": values[-1] - values[0],
        "mad": shares @ np.abs(values - mean),
        "rmad": inner @ np.abs(values[middle] - inner @ values[middle]),
        "medad": shares @ np.abs(values - median),
        "cov": math.sqrt(variance) / mean if mean else 0.0,
        "qcod": (p75 - p25) / (p75 + p25) if p75 + p25 else 0.0,
    }


def intensity_volume(tally: Tally, settings: Radiomics, original: bool) -> dict[str, float]:
    """Never builds the histogram itself, which for 32-bit values could be vast. A filtered image is not `original`,
    and has neither the re-segmentation's range nor its units."""
    values, bounds = tally.values, settings.resegment if original and settings.resegment else (-OPEN, OPEN)
    low, high = (seen if abs(bound) == OPEN else bound for bound, seen in zip(bounds, values[[0, -1]], strict=True))
    width = settings.ivh_bin_width * original
    # Each voxel's step from 0 to `top`, and the intensity `first + step * unit` that a step stands for.
    if width:
        top, first, unit = max(math.ceil((high - low) / width) - 1, 0), low + width / 2, width
        steps = np.minimum(np.floor((values - low) / width), top)
    elif original and not settings.ivh_bins and is_whole(values):
        first, unit = math.ceil(low), 1
        top, steps = math.floor(high) - first, values - first
    else:
        bins, span = settings.ivh_bins or _USUAL_IVH_BINS, values[-1] - values[0]
        top, steps = bins - 1, np.minimum(np.floor(bins * (values - values[0]) / (span or 1)), bins - 1)
        first, unit = (1, 1) if settings.ivh_bins else (values[0] + span / bins / 2, span / bins)
    ends = np.append(0, np.cumsum(tally.counts))
    count = int(ends[-1])

    def volume(step: float) -> float:
        """The share of the voxels at this step or above."""
        return 1 - ends[np.searchsorted(steps, step - 1e-9)] / count

    def intensity(percent: int) -> float:
        """The lowest that at most this much of the volume reaches."""
        return first + unit * min(steps[np.searchsorted(ends, count - count * percent // 100) - 1] + 1, top)

    v10, v90, i10, i90 = volume(top / 10), volume(top * 9 / 10), intensity(10), intensity(90)
    return {
        "ivh_v10": v10,
        "ivh_v90": v90,
        "ivh_i10": i10,
        "ivh_i90": i90,
        "ivh_diff_v10_v90": v10 - v90,
        "ivh_diff_i10_i90": i10 - i90,
        "ivh_auc": (tally.counts @ steps / count + (1 - volume(top)) / 2) / top if top else 0.0,
    }
