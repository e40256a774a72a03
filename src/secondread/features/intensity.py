"""The 44 first-order markers of a region."""

import numpy as np

from secondread.features.moments import entropy, moments


def intensity_markers(values: np.ndarray, totals: np.ndarray) -> dict[str, float]:
    """`totals` counts the voxels of each grey level."""
    values, n = np.sort(values), len(values)
    (mean, variance, skewness, pearson), flat = moments(values, np.full(n, 1 / n)), values[0] == values[-1]
    unbiased = ((n + 1) * pearson - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3)) if n > 3 else pearson - 3
    *deciles, lower, upper = np.percentile(values, np.r_[10:101:10, 25, 75])

    def running(bins: int) -> np.ndarray:
        """Voxels up to the end of each of these equal bins; the last includes the maximum."""
        return np.append(np.searchsorted(values, np.linspace(values[0], values[-1], bins + 1)[1:-1]), n)

    lists = {
        "cumulative_frequency": running(5),
        "relative_frequency": np.diff(running(5), prepend=0) / n,
        "cumulative_distribution": running(10) / n,
        "percentile": deciles,
    }
    return {
        "mean": mean,
        "median": deciles[4],
        "median_absolute_deviation": np.median(np.abs(values - deciles[4])),
        "variance": variance,
        "skewness": skewness,
        "kurtosis": 0.0 if flat else unbiased,
        "pearson_kurtosis": pearson,
        "fisher_kurtosis": 0.0 if flat else pearson - 3,
        "entropy": entropy(totals),
        "interquartile_range": upper - lower,
        "count": n,
        "minimum": values[0],
        "maximum": values[-1],
        "share_below_mean": 1.0 if flat else np.searchsorted(values, values.mean(), "right") / n,
    } | {f"{name}_{k}": value for name, items in lists.items() for k, value in enumerate(items)}
