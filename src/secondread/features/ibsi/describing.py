"""The set `ibsi`: from a region to every feature asked for."""

import numpy as np

from secondread.features.ibsi import intensities, processing
from secondread.features.ibsi.autocorrelation import autocorrelation
from secondread.features.ibsi.morphology import morphology
from secondread.features.ibsi.peaks import peaks
from secondread.features.ibsi.processing import Grid
from secondread.features.ibsi.settings import ALREADY_LEVELS, OPEN
from secondread.features.ibsi.texture import textures
from secondread.features.levels import USUAL_LEVELS, grey_levels
from secondread.features.sets import Features
from secondread.features.sources import textured_voxels
from secondread.imaging.volumes.reading import Regions
from secondread.imaging.volumes.volume import bounding_box


def ibsi(regions: Regions, settings: Features, remarks: list[str]) -> dict[str, float]:
    region, voxels = textured_voxels(regions, settings)
    stages = {"init": processing.grid_of(region, voxels)}
    stages["interp"] = processing.resampled(stages["init"], region, settings)
    grid = stages["reseg"] = processing.resegmented(stages["interp"], settings)
    flat = min(region.whole) == 1
    across = int(np.argmin(region.whole)) if flat else region.slice_axis
    aggregations = settings.aggregations or ("2D_avg" if flat else "3D_avg",)
    found = _describe(grid, settings, across, aggregations, remarks, original=True)
    for prefix, response in processing.filtered(grid, settings):
        values = _describe(response, settings, across, aggregations, [], original=False)
        found |= {prefix + name: value for name, value in values.items()}
    return found | (processing.diagnostics(stages) if settings.diagnostics else {})


def _describe(
    grid: Grid, settings: Features, across: int, aggregations: tuple[str, ...], remarks: list[str], original: bool
) -> dict[str, float]:
    families, found, box = settings.families, dict[str, float](), bounding_box(grid.shape_mask)
    # Slice after slice, which is how the files hold them too.
    order = [across, *(axis for axis in (2, 1, 0) if axis != across)]
    voxels, outline, inside = (
        np.ascontiguousarray(one[box].transpose(order)) for one in (grid.voxels, grid.shape_mask, grid.intensity_mask)
    )
    values, spacing = voxels[inside], grid.spacing[order]
    if "morphology" in families and original:
        found |= morphology(
            outline, voxels, inside, spacing, None if grid.shear is None else grid.shear[np.ix_(order, order)]
        )
    if "spatial" in families and original:
        found |= autocorrelation(voxels, inside, spacing)
    if "local" in families:
        around, within = (np.ascontiguousarray(one.transpose(order)) for one in (grid.voxels, grid.intensity_mask))
        found |= peaks(around, within, spacing)
    tally = intensities.Tally.of(values)
    if len(tally.values) == 1:
        remarks.append("The region has one intensity, so its texture features are those of a constant")
    if "statistics" in families:
        found |= intensities.statistics(tally)
    graded = _levels(values, tally, settings, original, remarks)
    if graded.max() == graded.min() and len(tally.values) > 1:
        remarks.append("The bin width is wider than the region's range and leaves one grey level. Narrow it")
    if "histogram" in families:
        found |= intensities.histogram(np.bincount(graded)[1:])
    if "ivh" in families:
        found |= intensities.intensity_volume(tally, settings, original)
    levels = np.zeros(inside.shape, np.uint16)
    levels[inside] = graded
    return found | textures(levels, outline, families, aggregations)


def _levels(
    values: np.ndarray, tally: intensities.Tally, settings: Features, original: bool, remarks: list[str]
) -> np.ndarray:
    """A fixed width starts at the re-segmentation's lower end or, without one, at the lowest value. It has no
    meaning in a filtered image."""
    low, high = tally.values[[0, -1]]
    if settings.bin_width and original:
        start = settings.resegment[0] if settings.resegment and settings.resegment[0] > -OPEN else low
        return grey_levels(values, 0, settings.bin_width, start)
    if original and not settings.bins and low == 1 and high <= USUAL_LEVELS and processing.is_whole(tally.values):
        remarks.append(ALREADY_LEVELS)
        return values.astype(np.uint8)
    return grey_levels(values, settings.bins, 0)
