"""Feature sets by name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from secondread.features import first_order, glcm, hog


@dataclass(frozen=True)
class FeatureSet:
    names: list[str]
    compute: Callable[[np.ndarray], np.ndarray]
    """From a prepared 8-bit image to one value per name."""


def _acos(grey: np.ndarray) -> np.ndarray:
    counts = first_order.histogram(grey)
    families = [first_order.first_order(counts), glcm.glcm(grey, counts), hog.hog(grey)]
    return np.concatenate(families, dtype=np.float32)


FEATURE_SETS = {
    "acos": FeatureSet(
        [f"firstorder_{name}" for name in first_order.NAMES]
        + [f"glcm_{name}" for name in glcm.NAMES]
        + [f"hog_{name}" for name in hog.NAMES],
        _acos,
    )
}
