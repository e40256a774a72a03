"""How far a selection repeats from one training part to the next."""

import numpy as np


def stability(kept: list[np.ndarray], columns: int) -> float:
    """Nogueira, Sechidis and Brown's index, of each selection's columns: 1 if all are the same, and 0 on average
    if they are drawn at random. Undefined for one selection, or if all keep everything."""
    shares = np.bincount(np.concatenate(kept), minlength=columns) / len(kept)
    if len(kept) < 2 or shares.mean() == 1:
        return np.nan
    return float(
        1 - len(kept) / (len(kept) - 1) * np.mean(shares * (1 - shares)) / (shares.mean() * (1 - shares.mean()))
    )
