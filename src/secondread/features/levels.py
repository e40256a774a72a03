"""A region's values as whole grey levels."""

import numpy as np

from secondread.errors import InputError

USUAL_LEVELS, MAX_LEVELS = 32, 1024


def grey_levels(values: np.ndarray, bins: int, bin_width: float, start: float | None = None) -> np.ndarray:
    """From 1: `bins` equal ones over the range or, given a `bin_width`, bins of that from `start`. Without a start,
    their edges are the width's multiples."""
    low, high, bins = values.min() if start is None else start, values.max(), bins or USUAL_LEVELS
    if bin_width:
        origin = start or 0
        first = np.floor((low - origin) / bin_width)
        if (bins := np.floor((high - origin) / bin_width) - first + 1) > MAX_LEVELS:
            raise InputError(
                f"A bin width of {bin_width:g} makes {bins:,.0f} grey levels of the range {low:g} to {high:g}, "
                f"over the limit of {MAX_LEVELS:,}. Widen it, or use --bins."
            )
        levels = np.floor((values - origin) / bin_width) - first
    else:
        levels = np.minimum(bins * (values - low) / (high - low or 1), bins - 1)
    return levels.astype(np.uint8 if bins < 256 else np.uint16) + 1
