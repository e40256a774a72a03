"""Histograms of oriented gradients (Dalal and Triggs 2005), with MATLAB's conventions.

Each pixel votes its gradient magnitude into the two nearest of nine unsigned orientations and the
nearest cells of each block, under a Gaussian over the block. The spatial weight is a product of one
factor per axis, so votes are first summed down each column and only then along the rows.
"""

import numpy as np

from secondread.imaging.preparation import resize
from secondread.kernel import add_outer, fast_kernel

SIDE, CELL, BINS = 512, 32, 9
CELLS = SIDE // CELL
BLOCKS = CELLS - 1
_COLUMN = (BINS + 1) * 4  # sums kept for each column of pixels
_STRIP = 128  # columns whose sums fit the first-level cache
NAMES = [
    f"r{row:02}_c{column:02}_cell{cell}_bin{orientation}"
    for row in range(BLOCKS)
    for column in range(BLOCKS)
    for cell in range(4)
    for orientation in range(BINS)
]


def _axis_weights() -> np.ndarray:
    """[pixel within its cell, 2 x the half of the block that this cell is + the cell voted for]"""
    position = np.arange(2 * CELL) + 0.5
    gaussian = np.exp(-0.5 * ((position - CELL) / CELL) ** 2)
    nearness = np.maximum(1 - np.abs(position[:, None] / CELL - [0.5, 1.5]), 0)
    return np.hstack(np.split(gaussian[:, None] * nearness, 2)).astype(np.float32)


_WEIGHTS = _axis_weights()
# Odd polynomial for arctan on [0, 1], least squares on Chebyshev nodes: within 1e-6 rad.
_NODES = (1 + np.cos(np.linspace(0, np.pi, 64))) / 2
_ARCTAN = tuple(
    np.linalg.lstsq(_NODES[:, None] ** np.arange(1, 14, 2), np.arctan(_NODES) * BINS / np.pi)[0].astype(np.float32)
)


def hog(grey: np.ndarray) -> np.ndarray:
    """8,100 values. The grid is fixed, so an image of any other size is first resized to 512 x 512."""
    padded = np.empty((SIDE + 2, SIDE + 2), np.int16)
    padded[1:-1, 1:-1] = resize(grey, SIDE, SIDE)
    # Repeating the edge turns the centred difference into a one-sided one there.
    padded[1:-1, 0], padded[1:-1, -1] = padded[1:-1, 1], padded[1:-1, -2]
    padded[0], padded[-1] = padded[1], padded[-2]

    sums = np.empty((CELLS, CELLS, 4, BINS + 1, 4), np.float32)
    votes = np.empty((CELLS, CELL, _COLUMN), np.float32)
    shares, slots = np.empty((2, CELL, SIDE), np.float32), np.empty((CELL, SIDE), np.uint32)
    for row in range(CELLS):
        _orient(padded[row * CELL :], _ARCTAN, shares[0], shares[1], slots)
        _vote(shares[0], shares[1], slots, _WEIGHTS, votes.ravel())
        np.matmul(_WEIGHTS.T, votes, out=sums[row].reshape(CELLS, 4, _COLUMN))
    sums[:, :, :, 0] += sums[:, :, :, BINS]  # orientation wraps round
    blocks = sum(
        sums[down : down + BLOCKS, right : right + BLOCKS, 2 * right : 2 * right + 2, :BINS, 2 * down : 2 * down + 2]
        for down in (0, 1)
        for right in (0, 1)
    )
    blocks = np.transpose(blocks, (0, 1, 4, 2, 3)).reshape(BLOCKS * BLOCKS, -1)
    return _unit(np.minimum(_unit(blocks), 0.2)).ravel()


def _unit(blocks: np.ndarray) -> np.ndarray:
    return blocks / np.sqrt(np.vecdot(blocks, blocks) + np.float32(1e-12))[:, None]


@fast_kernel
def _orient(
    padded: np.ndarray, arctan: tuple[np.float32, ...], lower: np.ndarray, upper: np.ndarray, slots: np.ndarray
) -> None:
    """For one row of cells: each pixel's votes for its two orientations, and where they are summed."""
    half, whole = np.float32(0.5), np.float32(BINS)
    for y in range(CELL):
        for x in range(SIDE):
            dx, dy = (
                np.int16(padded[y + 1, x + 2] - padded[y + 1, x]),
                np.int16(padded[y + 2, x + 1] - padded[y, x + 1]),
            )
            gx, gy = np.float32(dx), np.float32(dy)
            steep = abs(gy) > abs(gx)
            ratio = abs(gx if steep else gy) / (abs(gy if steep else gx) + np.float32(1e-20))
            angle = np.float32(0)  # in bins
            for k in range(len(arctan)):
                angle = angle * (ratio * ratio) + arctan[len(arctan) - 1 - k]
            angle *= ratio
            angle = half * whole - angle if steep else angle
            angle = whole - angle if gx * gy < np.float32(0) else angle
            angle = angle + (whole - half) if angle < half else angle - half  # from the first bin's centre
            first = np.floor(angle) if angle < whole else whole - np.float32(1)
            magnitude = np.sqrt(gx * gx + gy * gy)
            share = magnitude * (angle - first)
            lower[y, x], upper[y, x] = magnitude - share, share
            slots[y, x] = np.int32(x * _COLUMN + 4 * np.int32(first))


@fast_kernel
def _vote(lower: np.ndarray, upper: np.ndarray, slots: np.ndarray, weights: np.ndarray, votes: np.ndarray) -> None:
    """Sums one row of cells down its columns, into votes[column, orientation, vertical weight]."""
    for k in range(len(votes)):
        votes[k] = 0
    for strip in range(SIDE // _STRIP):
        for y in range(CELL):
            down = (weights[y, 0], weights[y, 1], weights[y, 2], weights[y, 3])
            for x in range(_STRIP):
                at = np.uint64(strip * _STRIP + x)
                add_outer(votes, slots[y, at], (lower[y, at], upper[y, at]), down)
