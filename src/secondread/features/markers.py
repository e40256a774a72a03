"""The feature sets of volumes."""

from typing import TYPE_CHECKING

import numpy as np

from secondread.errors import InputError
from secondread.features.glcm_volume import glcm_markers
from secondread.features.glrlm import glrlm_markers
from secondread.features.intensity import intensity_markers
from secondread.features.levels import grey_levels
from secondread.features.shape.harmonics import expand
from secondread.features.tensor import tensor_maps
from secondread.imaging.volumes.gradients import UNWEIGHTED
from secondread.imaging.volumes.reading import Regions
from secondread.imaging.volumes.region import Region, bounding_box

if TYPE_CHECKING:
    from secondread.features.sets import Features

_REPAIRS = {
    "closed": "The mask has a tunnel or a narrow gap, which is closed for the shape markers",
    "hull": "The mask could not be mended into one plain surface, so the shape markers are of its convex hull",
}

Maps = dict[str, tuple[Region, np.ndarray]]
"""For each diffusion measure, a region and the values inside it."""


def anosmia(regions: Regions, settings: "Features", remarks: list[str]) -> dict[str, float]:
    """201 markers of the image, and FA and MD if the scan has them."""
    maps, markers = _diffusion_maps(regions, remarks), {}
    if textured := _textured(regions, settings, maps):
        markers = _texture(*textured, settings) | _shape(textured[0], remarks)
    if maps and settings.kept_apart():
        return markers | {f"diffusion_{name}": maps[name][1].mean() for name in ("fa", "md")}
    for name in ("fa", "md") if maps else ():
        region, values = maps[name]
        left = region.on_the_left(remarks)
        for side, members in (("left", left), ("right", ~left)):
            markers[f"diffusion_{side}_{name}"] = (values[members] if members.any() else values).mean()
    return markers


def diffusion(regions: Regions, settings: "Features", remarks: list[str]) -> dict[str, float]:
    """The mean of each diffusion measure. A scan that is not diffusion has none."""
    return {f"diffusion_{name}": values.mean() for name, (_, values) in _diffusion_maps(regions, remarks).items()}


def pictured(regions: Regions, settings: "Features") -> tuple[Region, np.ndarray]:
    """What a network is shown: the image that texture is read from or, of ready maps alone, FA."""
    maps = _diffusion_maps(regions, []) if regions.maps or settings.diffusion_texture != "unweighted" else {}
    return _textured(regions, settings, maps) or maps["fa"]


def _textured(regions: Regions, settings: "Features", maps: Maps) -> tuple[Region, np.ndarray] | None:
    if maps and settings.diffusion_texture != "unweighted":
        return maps[settings.diffusion_texture]
    if regions.image and regions.gradients:
        frames, bvals, _ = regions.gradients
        unweighted = frames[bvals <= max(UNWEIGHTED, bvals.min())]
        return regions.image, regions.image.values()[:, unweighted].mean(axis=1, dtype=np.float64)
    return (regions.image, regions.image.values()[:, 0]) if regions.image else None


def _diffusion_maps(regions: Regions, remarks: list[str]) -> Maps:
    if regions.maps:
        maps = {name: (region, region.values()[:, 0]) for name, region in regions.maps.items()}
        fa, md = (maps[name][1].mean() for name in ("fa", "md"))
        if fa > 1.23 or 0 < fa < 0.01 < md:  # without clipping, FA can reach the root of 3/2
            raise InputError(f"Its mean FA is {fa:.3g} and its MD {md:.3g}. Are the maps exchanged, or is FA scaled?")
        remarks += ["The MD map is not in mm2/s, and is taken as it is"] * bool(md > 0.02)
        return maps
    if regions.image and regions.gradients:
        fitted = tensor_maps(regions.image.values(), regions.gradients)
        return {name: (regions.image, values) for name, values in fitted.items()}
    return {}


def _texture(region: Region, values: np.ndarray, settings: "Features") -> dict[str, float]:
    inside = grey_levels(values, settings.bins, settings.bin_width)
    levels, totals = np.zeros(region.labels.shape, inside.dtype), np.bincount(inside)[1:]
    levels[region.labels != 0] = inside
    families = {
        "firstorder": intensity_markers(values, totals),
        "glcm": glcm_markers(levels, totals, region.slice_axis),
        "glrlm": glrlm_markers(levels, totals),
    }
    return {f"{family}_{name}": value for family, markers in families.items() for name, value in markers.items()}


def _shape(region: Region, remarks: list[str]) -> dict[str, float]:
    pieces, islands = region.pieces()
    expansions = [expand(piece[bounding_box(piece)], region.spacing) for piece in pieces]
    remarks += ["The mask has stray islands, which count for texture but not for shape"] * islands
    remarks += [_REPAIRS[expansion.repair] for expansion in expansions if expansion.repair]
    return {f"sh_{degree}": error for degree, error in enumerate(np.mean([e.errors() for e in expansions], axis=0))}
