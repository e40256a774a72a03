"""One modality of a case: its files, and the regions cut from them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from secondread.errors import InputError
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import open_volume
from secondread.imaging.volumes.gradients import Gradients, read_gradients, sidecar
from secondread.imaging.volumes.mask import Mask, is_label_map
from secondread.imaging.volumes.mask_files import MaskChoice, laid_mask
from secondread.imaging.volumes.region import Reach, Region, cut_region, usual_reach
from secondread.imaging.volumes.volume import Volume

MAX_PHASES = 100
_ANY_REGION = MaskChoice()


@dataclass(frozen=True)
class Regions:
    image: Region | None = None
    gradients: Gradients | None = None
    maps: dict[str, Region] = field(default_factory=dict)
    """Ready FA and MD maps, each on its own grid."""

    def all(self) -> list[Region]:
        return [region for region in (self.image, *self.maps.values()) if region]

    def phases(self) -> dict[str, "Regions"]:
        """Returns each phase of a dynamic series by its name, or any other scan as it is, without one."""
        if not self.image or self.gradients or self.image.voxels.shape[3] == 1:
            return {"": self}
        frames = np.moveaxis(self.image.voxels, 3, 0)
        return {
            f"phase{number}": Regions(replace(self.image, voxels=frame[..., None].astype(np.float64)))
            for number, frame in enumerate(frames)
        }

    def only(self, labels: list[int] | None, tight: bool = True) -> "Regions":
        maps = {name: region.only(labels, tight) for name, region in self.maps.items()}
        return replace(self, image=self.image and self.image.only(labels, tight), maps=maps)


def read_regions(
    scan: Scan,
    spacing: tuple[float, ...] | None,
    remarks: list[str],
    choice: MaskChoice = _ANY_REGION,
    reach: Reach = usual_reach,
    as_stored: bool = False,
) -> tuple[Regions, str]:
    """The regions, and DICOM's patient id. Without a mask, the region is the whole volume."""
    if choice.name and not scan.mask:
        raise InputError(f"It has no mask, so --mask-name '{choice.name}' matches nothing. Give its mask.")
    files = {role: path for role, path in (("image", scan.image), ("fa", scan.fa), ("md", scan.md)) if path}
    volumes, regions = {}, {}
    for role, path in files.items():
        with _about(role, path):
            opened = open_volume(
                path, as_stored=as_stored, series=scan.series if role == "image" else (), remarks=remarks
            )
            volumes[role] = _checked(opened, several_frames=role == "image")
    for role, volume in volumes.items():
        with _about("mask", scan.mask):
            laid = _laid(scan, volume, choice, remarks)
        if not (laid.grid.measured or spacing):
            remarks.append("The files give no voxel size, so 1 mm is assumed (features.spacing sets it)")
        with _about(role, files[role]):
            regions[role] = cut_region(laid, spacing, reach, as_stored)
            if scan.guessed and not scan.mask and is_label_map([regions[role].voxels]):
                raise InputError(
                    "It holds only a few whole numbers, as a mask does, and would be measured as an image. Put `mask` "
                    "in its name, or give a sheet with an image and a mask column."
                )
    gradients = _gradients(scan, volumes["image"].frames) if "image" in volumes else None
    return Regions(regions.pop("image", None), gradients, regions), next(iter(volumes.values())).patient


def _laid(scan: Scan, volume: Volume, choice: MaskChoice, remarks: list[str]) -> Mask:
    """Where a series is unevenly spaced, a region within one even stretch keeps that stretch's own slices."""
    if scan.mask:
        mask = laid_mask(scan, volume, choice, [] if volume.runs else remarks)
    else:
        mask = Mask(np.ones(volume.shape, np.uint8), np.zeros(3, int), volume)
    if volume.runs and mask.labels.any():
        marked = mask.corner[2] + np.flatnonzero(mask.labels.any(axis=(0, 1)))[[0, -1]]
        for run in volume.runs:
            to_run = np.linalg.solve(run.affine, volume.affine)
            first, last = to_run[2, 2] * marked + to_run[2, 3]
            if scan.mask and first > -0.01 and last < run.shape[2] - 0.99:
                return laid_mask(scan, run, choice, remarks)
        remarks.append("The slices are unevenly spaced, so the thicker ones are repeated at the finest spacing")
    return mask


def _gradients(scan: Scan, frames: int) -> Gradients | None:
    """A 4D scan without them is a dynamic series, unless its name says diffusion."""
    if frames == 1 or not scan.image:
        return None
    bval, bvec = scan.bval or sidecar(scan.image, "bval"), scan.bvec or sidecar(scan.image, "bvec")
    if bval and bvec:
        return read_gradients(bval, bvec, frames)
    if bval or bvec or re.search("dwi|dti|diff", f"{scan.modality} {scan.image.name}", re.I):
        raise InputError(
            f"'{scan.image}' has {frames} volumes but no .bval and .bvec files of its name. "
            "For diffusion, add them or name them in bval and bvec columns."
        )
    if frames > MAX_PHASES:
        raise InputError(f"'{scan.image}' has {frames} volumes, over the limit of {MAX_PHASES} phases. Keep some.")
    return None


def _checked(volume: Volume, several_frames: bool) -> Volume:
    if volume.frames > 1 and not several_frames:
        raise InputError(f"It has {volume.frames} values for each voxel, not one. Give the plain map.")
    if (
        not volume.placed
        and (gaps := np.flatnonzero(np.diff(volume.numbers) > np.diff(volume.numbers).min(initial=1 << 30))).size
    ):
        raise InputError(f"A slice is missing after number {volume.numbers[gaps[0]]}. Export them all.")
    return volume


@contextmanager
def _about(role: str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"The {role} '{path}': {error}") from None
