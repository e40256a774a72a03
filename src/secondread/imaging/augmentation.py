"""The four photometric augmentations of ACoS, on 8-bit images."""

import math
from collections.abc import Callable
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from secondread.settings import Settings, one_of


def sharpen(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """I + 0.8 (I - G * I), with a 5 x 5 Gaussian G of sigma 1."""
    return cv2.addWeighted(grey.astype(np.float32), 1.8, _gaussian(grey, 1.0), -0.8, 0, dtype=cv2.CV_8U)


def blur(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cv2.convertScaleAbs(_gaussian(grey, rng.uniform(0.1, 1.5)))


def brightness(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _remap(grey, np.arange(256) + rng.integers(-20, 21))


def contrast(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A linear stretch that saturates 1% of the pixels at each end."""
    below = np.cumsum(cv2.calcHist([grey], [0], None, [256], [0, 256]), dtype=np.float64) / grey.size
    low, high = np.searchsorted(below, 0.01, side="right"), np.searchsorted(below, 0.99)
    return _remap(grey, (np.arange(256) - low) * 255 / (high - low)) if high > low else grey


AUGMENTATIONS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    operation.__name__: operation for operation in (sharpen, blur, brightness, contrast)
}


class Augmentation(Settings):
    """The `[augmentation]` section of a recipe."""

    copies: Annotated[int, Field(ge=0, le=16)] = 0
    operations: Annotated[tuple[Annotated[str, one_of(AUGMENTATIONS)], ...], Field(min_length=1)] = tuple(AUGMENTATIONS)

    def apply(self, grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A copy made by one of the operations, drawn uniformly."""
        return AUGMENTATIONS[self.operations[rng.integers(len(self.operations))]](grey, rng)


def _gaussian(grey: np.ndarray, sigma: float) -> np.ndarray:
    taps = cv2.getGaussianKernel(2 * math.ceil(2 * sigma) + 1, sigma)
    return cv2.sepFilter2D(grey, cv2.CV_32F, taps, taps, borderType=cv2.BORDER_REPLICATE)


def _remap(grey: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return cv2.LUT(grey, np.rint(levels).clip(0, 255).astype(np.uint8))
