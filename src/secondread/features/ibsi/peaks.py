"""Local intensity: means over a cubic centimetre, which may reach beyond the mask but not beyond the image."""

import numpy as np

from secondread.features.ibsi.processing import PEAK_RADIUS
from secondread.kernel import kernel


def peaks(voxels: np.ndarray, inside: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    """The sphere is a bundle of runs along the last axis, and a run's sum is the difference of two running sums."""
    radii = np.minimum(PEAK_RADIUS // spacing, np.subtract(voxels.shape, 1)).astype(int)
    offsets = np.argwhere(np.ones(2 * radii[:2] + 1)) - radii[:2]
    left = PEAK_RADIUS**2 - ((offsets * spacing[:2]) ** 2).sum(axis=1)
    runs = np.column_stack([offsets[left >= 0], np.minimum(np.sqrt(left[left >= 0]) // spacing[2], radii[2])])
    # Both running sums stay level beyond the image: that of the intensities, and that of the voxels themselves.
    length, margin = voxels.shape[2], int(radii[2])
    sums = np.zeros((*voxels.shape[:2], length + 2 * margin + 1))
    np.cumsum(voxels, axis=2, out=sums[..., margin + 1 : margin + 1 + length])
    sums[..., margin + 1 + length :] = sums[..., margin + length, None]
    counts = (np.arange(sums.shape[2]) - margin).clip(0, length).astype(float)
    local, best = _highest(voxels, inside, sums, counts, runs.astype(int), np.empty((2, length)))
    return {"loc_peak_loc": local, "loc_peak_glob": best}


@kernel
def _highest(
    voxels: np.ndarray, inside: np.ndarray, sums: np.ndarray, counts: np.ndarray, runs: np.ndarray, spare: np.ndarray
) -> tuple[float, float]:
    """The highest mean round a brightest voxel, and round any."""
    margin, totals, sizes = (len(counts) - voxels.shape[2]) // 2, spare[0], spare[1]
    brightest = local = best = -np.inf
    for x in range(voxels.shape[0]):
        for y in range(voxels.shape[1]):
            first, end = 0, voxels.shape[2]
            while first < end and not inside[x, y, first]:
                first += 1
            while first < end and not inside[x, y, end - 1]:
                end -= 1
            for z in range(end - first):
                totals[z] = sizes[z] = 0
            for k in range(len(runs) if first < end else 0):
                a, b = x + runs[k, 0], y + runs[k, 1]
                if 0 <= a < voxels.shape[0] and 0 <= b < voxels.shape[1]:
                    row, low, high = (
                        sums[a, b],
                        np.uint64(first + margin - runs[k, 2]),
                        np.uint64(first + margin + runs[k, 2] + 1),
                    )
                    for i in range(np.uint64(end - first)):
                        totals[i] += row[high + i] - row[low + i]
                        sizes[i] += counts[high + i] - counts[low + i]
            for z in range(first, end):
                if inside[x, y, z]:
                    mean, value = totals[z - first] / sizes[z - first], voxels[x, y, z]
                    best = max(best, mean)
                    if value >= brightest:
                        local, brightest = mean if value > brightest else max(local, mean), value
    return local, best
