"""One modality of a case: its files, and the regions cut from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from secondread.errors import InputError
from secondread.imaging.files import decoding
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import dicom_files, open_volume
from secondread.imaging.volumes.gradients import Gradients, read_gradients, sidecar
from secondread.imaging.volumes.mask import Mask, on_grid, read_mask
from secondread.imaging.volumes.region import Reach, Region, cut_region, usual_reach
from secondread.imaging.volumes.volume import Volume


@dataclass(frozen=True)
class Regions:
    image: Region | None = None
    gradients: Gradients | None = None
    maps: dict[str, Region] = field(default_factory=dict)
    """Ready FA and MD maps, each on its own grid."""

    def all(self) -> list[Region]:
        return [region for region in (self.image, *self.maps.values()) if region]

    def only(self, labels: list[int] | None, tight: bool = True) -> "Regions":
        maps = {name: region.only(labels, tight) for name, region in self.maps.items()}
        return replace(self, image=self.image and self.image.only(labels, tight), maps=maps)


def read_regions(
    scan: Scan, spacing: tuple[float, ...] | None, remarks: list[str], name: str = "", reach: Reach = usual_reach
) -> tuple[Regions, str]:
    """The regions, and DICOM's patient id. Without a mask, the region is the whole volume.

    `name` chooses among the regions of an RTSTRUCT or a SEG.
    """
    files = {role: path for role, path in (("image", scan.image), ("fa", scan.fa), ("md", scan.md)) if path}
    volumes, regions, mask = {}, {}, None
    for role, path in files.items():
        with _about(role, path):
            volumes[role] = _checked(open_volume(path), several_frames=role == "image")
    if scan.mask:
        with _about("mask", scan.mask):
            mask = _open_mask(scan.mask, next(iter(volumes.values())), name, remarks)
            if scan.mask_label is not None:
                mask = _one_label(mask, scan.mask_label)
    for role, volume in volumes.items():
        with _about("mask", scan.mask):
            laid = (
                on_grid(mask, volume, remarks)
                if mask
                else Mask(np.ones(volume.shape, np.uint8), np.zeros(3, int), volume)
            )
        if not (laid.grid.measured or spacing):
            remarks.append("The files give no voxel size, so 1 mm is assumed (features.spacing sets it)")
        with _about(role, files[role]):
            regions[role] = cut_region(laid, spacing, reach)
    gradients = None
    if scan.image and (frames := volumes["image"].frames) > 1:
        bval, bvec = scan.bval or sidecar(scan.image, "bval"), scan.bvec or sidecar(scan.image, "bvec")
        if not (bval and bvec):
            raise InputError(
                f"'{scan.image}' has {frames} volumes but no .bval and .bvec files of its name. "
                "For diffusion, add them or name them in bval and bvec columns; otherwise give one 3D volume."
            )
        gradients = read_gradients(bval, bvec, frames)
    return Regions(regions.pop("image", None), gradients, regions), next(iter(volumes.values())).patient


def _open_mask(path: Path, image: Volume, name: str, remarks: list[str]) -> Mask:
    with decoding():
        if files := dicom_files(path):
            from secondread.imaging.volumes.outlines import read_outlines  # slow to import

            if mask := read_outlines(files, image, name, remarks):
                return mask
    remarks += ["The mask has no named regions, so --mask-name does not apply"] * bool(name)
    return read_mask(open_volume(path, as_mask=True), remarks)


def _one_label(mask: Mask, label: int) -> Mask:
    if not (inside := mask.labels == label).any():
        raise InputError(
            f"It has no label {label}, which the sheet's Label column gives. Correct the cell or the mask. "
            "If that column holds classes, rename it, or name it with --label."
        )
    return Mask(np.where(inside, mask.labels, 0), mask.corner, mask.grid)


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
