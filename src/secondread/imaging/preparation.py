"""From an 8-bit image to the one that features are read from."""

from typing import Annotated

import numpy as np
import PIL.Image
from pydantic import Field

from secondread.imaging.guided import MAX_RADIUS, guided_filter
from secondread.imaging.image import Image
from secondread.settings import Settings


class Preparation(Settings):
    """The `[image]` section of a recipe. The defaults leave the image as it is."""

    size: Annotated[int, Field(ge=0, le=4096)] = 0
    guided_radius: Annotated[int, Field(ge=0, le=MAX_RADIUS)] = 0
    guided_smoothing: Annotated[float, Field(ge=1e-9, le=1e3)] = 0.01
    ct_window: tuple[float, Annotated[float, Field(gt=0)]] | tuple[()] = ()
    as_stored: bool = False
    """Whether files are read as they were for models of format 3 and earlier. docs/model-file.md says how."""

    def grey(self, image: Image) -> np.ndarray:
        return image.to_8bit(self.ct_window, self.as_stored)

    def apply(self, grey: np.ndarray) -> np.ndarray:
        if self.size:
            grey = resize(grey, self.size, self.size)
        return guided_filter(grey, self.guided_radius, self.guided_smoothing) if self.guided_radius else grey


def resize(grey: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Bicubic, with antialiasing."""
    if grey.shape == (rows, columns):
        return grey
    return np.array(PIL.Image.fromarray(grey).resize((columns, rows), PIL.Image.Resampling.BICUBIC))
