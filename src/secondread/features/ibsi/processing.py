"""IBSI's steps before any feature: interpolation, re-segmentation and filters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from secondread.errors import InputError, counted
from secondread.features.ibsi.settings import Radiomics
from secondread.imaging.volumes.region import Region
from secondread.imaging.volumes.volume import MAX_REGION_VOXELS, bounding_box

PEAK_RADIUS = (3000 / (4 * math.pi)) ** (1 / 3)  # millimetres: a sphere of one cubic centimetre
_ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}
_SIGMAS = 4  # where a Gaussian is cut off
_SPARE_VOXELS = 8  # over which a cubic spline forgets where the region was cut


@dataclass(frozen=True)
class Grid:
    """A region's surroundings, with IBSI's two masks."""

    voxels: np.ndarray
    shape_mask: np.ndarray
    intensity_mask: np.ndarray
    spacing: np.ndarray
    shear: np.ndarray | None = None


def reach(settings: Radiomics, spacing: np.ndarray) -> np.ndarray:
    """The voxels around a mask that its features depend on. Diagnostics describe the whole image."""
    if settings.diagnostics:
        return np.full(3, 2**31)
    coarsest = np.maximum(spacing, max(settings.resample, default=0))
    widths = [_SIGMAS * float(v) if k == "log" else len(_taps(v)["L"]) * coarsest for k, v in _filters(settings)]
    millimetres = PEAK_RADIUS * ("local" in settings.families) + np.max([0 * spacing + w for w in [0, *widths]], axis=0)
    return np.ceil((millimetres + coarsest) / spacing).astype(int) + _SPARE_VOXELS * bool(any(settings.resample))


def grid_of(region: Region, voxels: np.ndarray) -> Grid:
    """A gap outside the mask takes the nearest value."""
    if not np.isfinite(voxels.sum()):
        nearest = ndimage.distance_transform_edt(~np.isfinite(voxels), return_distances=False, return_indices=True)
        voxels = voxels[tuple(nearest)]
    inside = region.labels != 0
    return Grid(voxels, inside, inside, region.spacing, region.shear)


def resampled(grid: Grid, region: Region, settings: Radiomics) -> Grid:
    """The new grid shares its centre with the whole image's, wherever the region lies in that.

    One spacing serves all axes, two the plane of acquisition, and 0 keeps an axis as it is.
    """
    asked = list(settings.resample)
    if not any(asked):
        return grid
    if len(asked) == 2:
        asked.insert(region.slice_axis, 0)
    spacing = np.where((np.array(asked) > 0) & (np.array(region.whole) > 1), asked, grid.spacing)
    if (count := np.prod(grid.spacing / spacing * grid.voxels.shape)) > MAX_REGION_VOXELS:
        raise InputError(f"--resample makes {count:,.0f} voxels, over the limit of {MAX_REGION_VOXELS:,}. Raise it.")
    voxels, shares = grid.voxels, grid.shape_mask.astype(np.float32)
    for axis in np.argsort(grid.spacing / spacing):  # what shrinks goes first
        step, whole, size = spacing[axis] / grid.spacing[axis], region.whole[axis], voxels.shape[axis]
        if step != 1:
            count = math.ceil(whole / step - 1e-6)
            places = (whole - 1) / 2 + step * (np.arange(count) - (count - 1) / 2) - region.corner[axis]
            places = places[(places > -0.5 - 1e-6) & (places < size - 0.5 + 1e-6)].round(9).clip(0, size - 1)
            voxels = _interpolated(voxels, axis, places, _ORDERS[settings.interpolation])
            shares = _interpolated(shares, axis, places, min(1, _ORDERS[settings.interpolation]))
    voxels = _settled(voxels, grid) if settings.interpolation == "cubic" else voxels
    inside = shares >= 0.5 - 1e-6
    _require_voxels(inside, "Resampling", "Give --resample a finer spacing.")
    return Grid(np.rint(voxels) if is_whole(grid.voxels) else voxels, inside, inside, spacing, grid.shear)


def _interpolated(values: np.ndarray, axis: int, places: np.ndarray, order: int) -> np.ndarray:
    """Along one axis, which is many times faster than all three at once."""
    if not order:
        return values.take(np.rint(places).astype(int), axis)
    below, last = np.floor(places).astype(int), values.shape[axis] - 1
    t = np.expand_dims((places - below).astype(values.dtype), [other for other in range(3) if other != axis])
    if order == 1:
        low = values.take(below, axis)
        return low + t * (values.take(np.minimum(below + 1, last), axis) - low)
    knots = ndimage.spline_filter1d(values, 3, axis, mode="mirror")
    weights = ((1 - t) ** 3, 4 - 6 * t**2 + 3 * t**3, 4 - 6 * (1 - t) ** 2 + 3 * (1 - t) ** 3, t**3)
    taps = (np.abs(last - np.abs(last - np.abs(below + k))) for k in (-1, 0, 1, 2))
    return np.sum(
        [weight / 6 * knots.take(tap, axis, mode="clip") for weight, tap in zip(weights, taps, strict=True)], 0
    )


def resegmented(grid: Grid, settings: Radiomics) -> Grid:
    """The range first, and then the outliers among what it leaves. The shape's mask stays."""
    inside = grid.intensity_mask
    if settings.resegment:
        inside = inside & (grid.voxels >= settings.resegment[0]) & (grid.voxels <= settings.resegment[1])
        _require_voxels(inside, "Re-segmentation", "Check the range of --resegment against the image's units.")
    if settings.outliers:
        values = grid.voxels[inside]
        inside = inside & (np.abs(grid.voxels - values.mean()) <= settings.outliers * values.std())
        _require_voxels(inside, "Leaving out the outliers", "Raise --outliers.")
    return replace(grid, intensity_mask=inside)


def filtered(grid: Grid, settings: Radiomics) -> Iterator[tuple[str, Grid]]:
    """Each response map, with its columns' prefix. An image is mirrored at its edges."""
    axes = [axis for axis in range(3) if grid.voxels.shape[axis] > 1]
    for kind, value in _filters(settings):
        if kind == "log":
            yield f"log_{value}mm_", replace(grid, voxels=_settled(_laplacian(grid, float(value), axes), grid))
            continue
        taps, bands = _taps(value), {"": grid.voxels}
        for depth in range(len(axes)):
            pairs = product(bands.items(), taps.items())
            bands = {n + letter: ndimage.convolve1d(band, tap, axes[depth]) for (n, band), (letter, tap) in pairs}
        yield from (
            (f"wavelet_{value}_{name}_", replace(grid, voxels=_settled(band, grid))) for name, band in bands.items()
        )


def _settled(values: np.ndarray, source: Grid) -> np.ndarray:
    """Without the last few bits, whose rounding errors would be spread over all grey levels where nothing varies."""
    unit = 2.0 ** (math.frexp(np.abs(source.voxels).max())[1] - 36)
    return np.rint(values / unit) * unit


def _laplacian(grid: Grid, sigma: float, axes: list[int]) -> np.ndarray:
    """Of the Gaussian, for each square millimetre. A sampled second derivative does not quite sum to 0, so what it
    lets through of the smoothed image is taken off again."""
    sigmas, total = sigma / grid.spacing[axes], np.zeros(grid.voxels.shape)
    smooth = ndimage.gaussian_filter(grid.voxels, sigmas, truncate=_SIGMAS, axes=axes)
    for axis, own in zip(axes, sigmas, strict=True):
        orders = [2 * (other == axis) for other in axes]
        leak = ndimage.gaussian_filter1d(np.ones(1), own, order=2, truncate=_SIGMAS)[0]
        curved = ndimage.gaussian_filter(grid.voxels, sigmas, orders, truncate=_SIGMAS, axes=axes)
        total += (curved - leak * smooth) / grid.spacing[axis] ** 2
    return total


def diagnostics(stages: dict[str, Grid]) -> dict[str, float]:
    """IBSI's checks of each stage, for finding where two programs part."""
    found: dict[str, float] = {}
    for stage, grid in stages.items():
        masks = {"int_mask": grid.intensity_mask, "morph_mask": grid.shape_mask}
        triples = {f"int_mask_dim_%s_{stage}_roi": grid.voxels.shape}
        triples |= {f"{name}_bb_dim_%s_{stage}_roi": mask[bounding_box(mask)].shape for name, mask in masks.items()}
        spreads = {f"int_mask_%s_int_{stage}_roi": grid.voxels[grid.intensity_mask]}
        if stage != "reseg":
            triples |= {f"img_dim_%s_{stage}_img": grid.voxels.shape, f"vox_dim_%s_{stage}_img": tuple(grid.spacing)}
            spreads[f"%s_int_{stage}_img"] = grid.voxels
        found |= {name % axis: size for name, sizes in triples.items() for axis, size in zip("xyz", sizes, strict=True)}
        found |= {
            name % how: getattr(values, how)() for name, values in spreads.items() for how in ("mean", "min", "max")
        }
        found |= {f"{name}_vox_count_{stage}_roi": mask.sum() for name, mask in masks.items()}
    return {f"diagnostics_{name}": value for name, value in found.items()}


def is_whole(values: np.ndarray) -> bool:
    return bool((np.rint(values) == values).all())


def _filters(settings: Radiomics) -> list[list[str]]:
    return [one.split(":") for one in settings.filters]


def _taps(name: str) -> dict[str, list[float]]:
    import pywt

    wavelet = pywt.Wavelet(name)
    return {"L": wavelet.dec_lo, "H": wavelet.dec_hi}


def _require_voxels(inside: np.ndarray, step: str, remedy: str) -> None:
    if (count := int(np.count_nonzero(inside))) < 2:
        raise InputError(f"{step} leaves {counted(count, 'voxel')} of the mask. {remedy}")
