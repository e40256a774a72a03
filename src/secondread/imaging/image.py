"""A decoded 2D image, and how its values map to 8 bits."""

from dataclasses import dataclass

import numpy as np

from secondread.errors import InputError

MAX_PIXELS = 80_000_000
LUNG_WINDOW = (-600.0, 1500.0)


@dataclass(frozen=True)
class Image:
    pixels: np.ndarray
    """Rows by columns, upright, in physical units where the file has them."""
    span: tuple[float, float] | None = None
    """The values at the two ends of the grey scale; None means the image's own range."""
    inverted: bool = False
    """Whether the lowest value is shown as white."""
    hounsfield: bool = False

    def __post_init__(self) -> None:
        if self.pixels.dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise InputError("Some pixels are NaN or infinite. Export the image again without them.")

    def intensities(self) -> np.ndarray:
        """With the brightest highest."""
        if not self.inverted or self.hounsfield:
            return self.pixels
        return (sum(self.span) if self.span and self.pixels.dtype.kind == "u" else 0) - self.pixels.astype(np.float64)

    def to_8bit(self, ct_window: tuple[float, float] = LUNG_WINDOW) -> np.ndarray:
        """Grey levels with 0 black. `ct_window` is a centre and a width in Hounsfield units."""
        if self.hounsfield:
            low, high = ct_window[0] - ct_window[1] / 2, ct_window[0] + ct_window[1] / 2
        else:
            low, high = self.span or (float(self.pixels.min()), float(self.pixels.max()))
        grey = self.pixels
        if grey.dtype != np.uint8 or (low, high) != (0, 255):
            scaled = np.subtract(grey, low, dtype=np.result_type(grey.dtype, np.float32))
            scaled *= 255 / (high - low or 1)
            grey = np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
        # Always a writable copy: Numba would compile every kernel again for a read-only array.
        return np.array(255 - grey if self.inverted else grey, order="C")


def require_size(rows: int, columns: int) -> None:
    """Called with a header's claim, before any memory is set aside for it."""
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"The header claims {columns} x {rows} pixels, over the limit of {MAX_PIXELS:,}. "
            "Export it again, smaller if that size is real."
        )
    if min(rows, columns) < 2:
        raise InputError(f"The image is only {columns} x {rows} pixels. Give the whole image.")
