"""The self-guided edge-preserving filter (He, Sun and Tang 2013)."""

import numpy as np

from secondread.kernel import kernel

MAX_RADIUS = 9  # beyond it, a window's variance overflows 32 bits


def guided_filter(grey: np.ndarray, radius: int = 2, smoothing: float = 0.01) -> np.ndarray:
    """Denoises an 8-bit image. `smoothing` is the regulariser as a share of the squared range."""
    columns, side = grey.shape[1], 2 * radius + 1
    out = np.empty_like(grey)
    # The length of a tuple is part of its type, so the kernel's loops over the window are unrolled.
    window = tuple(range(side))
    sums = np.zeros((2, columns + side - 1), np.int32)
    coefficients = np.empty((2, columns + side - 1), np.float32)
    recent = np.empty((2, side, columns), np.float32)
    regulariser = np.float32(smoothing * 255**2 * side**4)
    _filter(grey, window, regulariser, sums, coefficients, recent, out)
    return out


@kernel
def _filter(
    grey: np.ndarray,
    window: tuple[int, ...],
    regulariser: np.float32,
    sums: np.ndarray,
    coefficients: np.ndarray,
    recent: np.ndarray,
    out: np.ndarray,
) -> None:
    """One sweep down the image, so that every intermediate row stays in the fastest cache.

    With window mean m and variance v: a = v / (v + eps), b = (1 - a) m, out = mean(a) I + mean(b).
    Borders are replicated.
    """
    rows, columns = grey.shape
    side = len(window)
    radius = side // 2
    area, per_pixel = np.int32(side * side), np.float32(1 / (side * side))
    first, second, a, b = sums[0], sums[1], coefficients[0], coefficients[1]
    first_inside, second_inside, a_inside, b_inside = first[radius:], second[radius:], a[radius:], b[radius:]
    recent_a, recent_b = recent[0], recent[1]
    for y in range(-2 * radius, rows + radius):
        if y < rows:
            entering, leaving = grey[min(max(y + radius, 0), rows - 1)], grey[max(y - radius - 1, 0)]
            keep = np.int32(y > 0)
            for x in range(columns):
                new, old = np.int32(entering[x]), np.int32(leaving[x] * keep)
                first_inside[x] += new - old
                second_inside[x] += (new - old) * (new + old)
            if y < 0:
                continue
            _replicate(first, radius)
            _replicate(second, radius)
            for x in range(columns):
                total, squares = np.int32(0), np.int32(0)
                for k in range(len(window)):
                    total, squares = np.int32(total + first[x + k]), np.int32(squares + second[x + k])
                variance = np.float32(np.int32(area * squares - total * total))
                gain = variance / (variance + regulariser)
                a_inside[x] = gain
                b_inside[x] = (np.float32(1) - gain) * np.float32(total) * per_pixel
            _replicate(a, radius)
            _replicate(b, radius)
        for slot in range(side):
            if y == 0 or slot == y % side:
                _window_sums(a, window, recent_a[slot])
                _window_sums(b, window, recent_b[slot])
        if y >= radius:
            source, target = grey[y - radius], out[y - radius]
            for x in range(columns):
                sum_a, sum_b = np.float32(0), np.float32(0)
                for k in range(len(window)):
                    sum_a += recent_a[k, x]
                    sum_b += recent_b[k, x]
                target[x] = np.int32((sum_a * np.float32(source[x]) + sum_b) * per_pixel + np.float32(0.5))


@kernel
def _replicate(padded: np.ndarray, radius: int) -> None:
    for k in range(radius):
        padded[k], padded[-1 - k] = padded[radius], padded[-1 - radius]


@kernel
def _window_sums(padded: np.ndarray, window: tuple[int, ...], out: np.ndarray) -> None:
    for x in range(len(out)):
        total = np.float32(0)
        for k in range(len(window)):
            total += padded[x + k]
        out[x] = total
