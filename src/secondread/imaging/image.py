"""A decoded 2D image, and how its values map to 8 bits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from secondread.errors import InputError

MAX_PIXELS = 80_000_000
Window = tuple[float, float] | tuple[()]
"""A centre and a width, or nothing."""
# Hounsfield units and their grey levels. The curve is steep over the lung and steeper over soft tissue.
_CT_CURVE = ([-1000, -400, -150, 0, 100, 300, 1500], [0, 84, 100, 124, 194, 230, 255])
_CT_OFFSET = 32768  # what public sets add to Hounsfield units, to store them in a PNG


@dataclass(frozen=True)
class Image:
    pixels: np.ndarray
    """Rows by columns, upright, in physical units where the file has them."""
    span: tuple[float, float] | None = None
    """The ends of the stored bit depth or, of a signed or rescaled DICOM, of its window."""
    inverted: bool = False
    """Whether the lowest value is shown as white."""
    hounsfield: bool = False
    display: Callable[[np.ndarray], np.ndarray] | None = None
    """DICOM's window or VOI LUT: from pixels to between 0 and 255."""
    padding: np.ndarray | None = None
    """The pixels that are no part of the image."""

    def __post_init__(self) -> None:
        if self.pixels.dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise InputError("Some pixels are NaN or infinite. Export the image again without them.")

    def intensities(self) -> np.ndarray:
        """With the brightest highest."""
        if not self.inverted or self.hounsfield:
            return self.pixels
        return (sum(self.span) if self.span and self.pixels.dtype.kind == "u" else 0) - self.pixels.astype(np.float64)

    def to_8bit(self, ct_window: Window = (), as_stored: bool = False) -> np.ndarray:
        """Returns grey levels with 0 black, which depend on the values and not on how they were stored.

        `ct_window` takes the place of the usual curve for CT. `as_stored` maps by `span` alone.
        """
        if as_stored:
            whole = self.span or (float(self.pixels.min()), float(self.pixels.max()))
            grey = _ct_levels(self.pixels, ct_window) if self.hounsfield else stretched(self.pixels, *whole)
        else:
            grey = self._levels(ct_window)
        # Always a writable copy: Numba would compile every kernel again for a read-only array.
        grey = np.array(255 - grey if self.inverted else grey, order="C")
        if self.padding is not None and not as_stored:
            grey[self.padding] = 0
        return grey

    def _levels(self, ct_window: Window) -> np.ndarray:
        pixels = self.pixels
        if self.hounsfield:
            return _ct_levels(pixels, ct_window)
        if self.display:
            return _rounded(self.display(pixels))
        if pixels.dtype == np.uint8:
            return pixels
        shown = pixels if self.padding is None or self.padding.all() else pixels[~self.padding]
        low, high = float(shown.min()), float(shown.max())
        if low >= 0 and 1 < high <= 255 and (pixels.dtype.kind != "f" or np.array_equal(shown, np.rint(shown))):
            return stretched(pixels, 0, 255)
        if pixels.dtype == np.uint16 and low % 257 == high % 257 == 0 and not (shown % 257).any():
            return stretched(pixels, 0, 65535)  # 8 bits that were widened to 16
        if pixels.dtype == np.uint16 and -3100 < low - _CT_OFFSET < -800 and np.median(shown) < _CT_OFFSET + 300:
            return _ct_levels(pixels.astype(np.int32) - _CT_OFFSET, ct_window)
        return stretched(pixels, low, high)


def stretched(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """Maps `low` to 0 and `high` to 255."""
    if pixels.dtype == np.uint8 and (low, high) == (0, 255):
        return pixels
    scaled = np.subtract(pixels, low, dtype=np.result_type(pixels.dtype, np.float32))
    scaled *= 255 / (high - low or 1)
    return _rounded(scaled)


def _rounded(levels: np.ndarray) -> np.ndarray:
    return levels if levels.dtype == np.uint8 else np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)


def _ct_levels(hounsfield: np.ndarray, window: Window) -> np.ndarray:
    if window:
        return stretched(hounsfield, window[0] - window[1] / 2, window[0] + window[1] / 2)
    return _rounded(np.interp(hounsfield, *_CT_CURVE))


def require_size(rows: int, columns: int) -> None:
    """Called with a header's claim, before any memory is set aside for it."""
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"The header claims {columns} x {rows} pixels, over the limit of {MAX_PIXELS:,}. "
            "Export it again, smaller if that size is real."
        )
    if min(rows, columns) < 2:
        raise InputError(f"The image is only {columns} x {rows} pixels. Give the whole image.")
