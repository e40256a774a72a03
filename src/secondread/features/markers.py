"""The feature sets `anosmia` and `diffusion`."""

from typing import TYPE_CHECKING

import numpy as np

from secondread.features.glcm_volume import glcm_markers
from secondread.features.glrlm import glrlm_markers
from secondread.features.intensity import intensity_markers
from secondread.features.levels import grey_levels
from secondread.features.shape.harmonics import expand
from secondread.features.sources import diffusion_maps, textured
from secondread.imaging.volumes.reading import Regions
from secondread.imaging.volumes.region import Region
from secondread.imaging.volumes.volume import bounding_box

if TYPE_CHECKING:
    from secondread.features.sets import Features

_REPAIRS = {
    "closed": "The mask has a tunnel or a narrow gap, which is closed for the shape markers",
    "hull": "The mask could not be mended into one plain surface, so the shape markers are of its convex hull",
}


def anosmia(regions: Regions, settings: "Features", remarks: list[str]) -> dict[str, float]:
    """201 markers of the image, and FA and MD if the scan has them."""
    maps, markers = diffusion_maps(regions, remarks), {}
    if regions.image or settings.diffusion_texture != "unweighted":
        region, values = textured(regions, settings)
        markers = _texture(region, values, settings) | _shape(region, remarks)
    measures = [name for name in ("fa", "md") if name in maps]
    if maps and settings.kept_apart():
        return markers | {f"diffusion_{name}": maps[name][1].mean() for name in measures}
    for name in measures:
        region, values = maps[name]
        left = region.on_the_left(remarks)
        for side, members in (("left", left), ("right", ~left)):
            markers[f"diffusion_{side}_{name}"] = (values[members] if members.any() else values).mean()
    return markers


def diffusion(regions: Regions, settings: "Features", remarks: list[str]) -> dict[str, float]:
    """The mean of each diffusion measure. A scan that is not diffusion has none."""
    return {f"diffusion_{name}": values.mean() for name, (_, values) in diffusion_maps(regions, remarks).items()}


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
    expansions = [expand(piece[bounding_box(piece)], region.spacing, region.shear) for piece in pieces]
    remarks += ["The mask has stray islands, which count for texture but not for shape"] * islands
    remarks += [_REPAIRS[expansion.repair] for expansion in expansions if expansion.repair]
    return {f"sh_{degree}": error for degree, error in enumerate(np.mean([e.errors() for e in expansions], axis=0))}
