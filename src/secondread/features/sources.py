"""Which image of a scan its texture is read from. For a diffusion scan there are several."""

from typing import TYPE_CHECKING

import numpy as np

from secondread.errors import InputError
from secondread.features.tensor import tensor_maps
from secondread.imaging.volumes.gradients import UNWEIGHTED
from secondread.imaging.volumes.reading import Regions
from secondread.imaging.volumes.region import Region

if TYPE_CHECKING:
    from secondread.features.sets import Features

Maps = dict[str, tuple[Region, np.ndarray]]
"""For each diffusion measure, a region and the values inside it."""


def textured_voxels(regions: Regions, settings: "Features") -> tuple[Region, np.ndarray]:
    """With the surroundings, which in a fitted map are NaN. Of ready maps alone, FA is taken."""
    wanted = settings.diffusion_texture
    if regions.maps and (wanted != "unweighted" or not regions.image):
        region = regions.maps["fa" if wanted == "unweighted" else wanted]
        return region, region.voxels[..., 0]
    assert regions.image
    region = regions.image
    if not regions.gradients:
        return region, region.voxels[..., 0]
    if wanted == "unweighted":
        frames, bvals, _ = regions.gradients
        return region, region.voxels[..., frames[bvals <= max(UNWEIGHTED, bvals.min())]].mean(axis=3, dtype=np.float64)
    fitted = np.full(region.labels.shape, np.nan)
    if wanted not in (maps := tensor_maps(region.values(), regions.gradients)):
        raise InputError("It has too few directions for FA. Take features.diffusion_texture from md.")
    fitted[region.labels != 0] = maps[wanted]
    return region, fitted


def textured(regions: Regions, settings: "Features") -> tuple[Region, np.ndarray]:
    """The values inside the mask."""
    region, voxels = textured_voxels(regions, settings)
    return region, voxels[region.labels != 0]


def diffusion_maps(regions: Regions, remarks: list[str]) -> Maps:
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
