"""How the slices of a DICOM series lie along its normal."""

from itertools import pairwise

import numpy as np

from secondread.errors import InputError

SAME_PLACE = 1e-3  # millimetres
_JITTER = 0.1  # of a gap


def even_runs(heights: np.ndarray, numbers: list[int]) -> list[slice]:
    """Returns the stretches of evenly spaced slices, each sharing its last slice with the next.

    A change of spacing is part of some protocols. A lone wide gap, or one where the numbers skip, is a lost slice.
    """
    gaps, starts = np.diff(heights), [0]
    for place in range(1, len(gaps)):
        if abs(gaps[place] - gaps[starts[-1]]) > _JITTER * min(gaps[place], gaps[starts[-1]]) + 0.01:
            starts.append(place)
    runs = list(pairwise([*starts, len(gaps)]))
    counted = np.abs(np.diff(numbers))
    for number, (start, stop) in enumerate(runs if len(runs) > 1 else []):
        beside = [gaps[other] for other, _ in (*runs[max(number - 1, 0) : number], *runs[number + 1 : number + 2])]
        skips = counted[start] > max(counted.min(), 1) and gaps[start] > 1.4 * min(beside)
        if skips or (stop - start == 1 and gaps[start] > 1.4 * max(beside)):
            raise InputError(
                f"A slice is missing: the gap after slice {start + 1} is {gaps[start]:.4g} mm, and the usual gap "
                f"{min(beside):.4g} mm. Export the whole series again, or list single slices in a sheet."
            )
    return [slice(start, stop + 1) for start, stop in runs]


def evenly_sampled(heights: np.ndarray, runs: list[slice]) -> tuple[np.ndarray, float]:
    """Returns, for a grid at the finest spacing that lasts, the slice nearest to each plane, and that spacing."""
    lasting = [run for run in runs if run.stop - run.start > 2] or runs
    step = min(float(np.mean(np.diff(heights[run]))) for run in lasting)
    planes = heights[0] + step * np.arange(round((heights[-1] - heights[0]) / step) + 1)
    return np.searchsorted((heights[:-1] + heights[1:]) / 2, planes + SAME_PLACE), step


def drawn_spacing(heights: np.ndarray) -> float | None:
    """Returns the spacing of the slices that a region was drawn on, if its planes, in millimetres, show it."""
    gaps = np.diff(np.unique(heights.round(2)))
    if not len(gaps := gaps[gaps > 0.05]) or gaps.min() > 10:
        return None
    usual = gaps[gaps < (1 + _JITTER) * gaps.min()]
    return float(usual.mean()) if len(usual) >= max(2, len(gaps) / 2) else None
