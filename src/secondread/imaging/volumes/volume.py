"""A 3D or 4D image whose voxels are read a few planes at a time, so that only a part need be kept."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secondread.errors import InputError
from secondread.imaging.files import decoding
from secondread.imaging.image import MAX_PIXELS

MAX_VOXELS = 2**31
MAX_REGION_VOXELS = 2**27
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MILLIMETRES = {"m": 1000.0, "meter": 1000.0, "cm": 10.0, "centimeter": 10.0, "mm": 1.0, "millimeter": 1.0, "nm": 1e-6}
_MILLIMETRES |= dict.fromkeys(["um", "micron", "micrometer", "\u00b5m", "\u03bcm", "\\u00b5m"], 1e-3)

Box = tuple[slice, ...]


class Segment(NamedTuple):
    """A named region of a label map."""

    name: str
    value: int
    layer: int = 0


@dataclass(frozen=True)
class Volume:
    shape: tuple[int, ...]
    affine: np.ndarray
    """From indices to millimetres, towards the patient's right, front and head."""
    source: Callable[[], Iterator[np.ndarray]]
    """Yields each frame in turn, in physical units, as planes [:, :, k] or as slabs of several."""
    frames: int = 1
    placed: bool = True
    """False if the file gives no position, so that it can only be laid over another voxel for voxel."""
    measured: bool = True
    """False if it gives no voxel size either."""
    numbers: tuple[int, ...] = ()
    """Each plane's instance number or file number, if it has one."""
    slice_axis: int | None = None
    """Across the plane of acquisition, if the file says."""
    lossy: bool = False
    patient: str = ""
    hounsfield: bool = False
    frame: str = ""
    """DICOM's frame of reference."""
    series: str = ""
    """DICOM's series UID."""
    other_affine: np.ndarray | None = None
    """A NIfTI's qform, where that differs from its sform."""
    segments: tuple[Segment, ...] = ()
    runs: tuple["Volume", ...] = ()
    """The evenly spaced stretches of a series that had to be resampled."""

    def __post_init__(self) -> None:
        if math.prod(self.shape) * self.frames > MAX_VOXELS or math.prod(self.shape[:2]) > MAX_PIXELS:
            raise InputError(
                f"The header claims {' x '.join(map(str, self.shape))} voxels, over the limit of {MAX_VOXELS:,}. "
                "Export it again, cropped if that size is real."
            )
        if min(self.shape) < 1 or not np.isfinite(self.affine).all() or abs(np.linalg.det(self.affine)) < 1e-15:
            raise InputError("The header's size or geometry is impossible. Export the file again.")

    def slabs(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each with its frame, and the number of its first plane."""
        done = 0
        with decoding():
            for slab in map(np.atleast_3d, self.source()):
                yield *divmod(done, self.shape[2]), slab
                done += slab.shape[2]

    def crop(self, box: Box) -> np.ndarray:
        """[i, j, k, frame]. The whole file is read, so that damage anywhere in it shows."""
        size = [side.stop - side.start for side in box]
        require_region_size(math.prod(size) * self.frames // (4 if self.frames > 1 else 1))
        part = np.empty((*size, self.frames), np.float32 if self.frames > 1 else np.float64, order="F")
        for frame, first, slab in self.slabs():
            low, high = max(first, box[2].start), min(first + slab.shape[2], box[2].stop)
            if low < high:
                part[:, :, low - box[2].start : high - box[2].start, frame] = slab[*box[:2], low - first : high - first]
        return part


def millimetres(unit: str) -> float:
    """Returns the length of a unit, as NRRD and TIFF files name it, or 0 if it is unknown."""
    return _MILLIMETRES.get(unit.strip().lower().removesuffix("s"), 0.0)


def require_region_size(voxels: int) -> None:
    if voxels > MAX_REGION_VOXELS:
        raise InputError(f"The mask's bounding box is over the limit of {MAX_REGION_VOXELS:,} voxels. Resample it.")


def bounding_box(inside: np.ndarray) -> Box:
    plane = np.asarray(inside.any(axis=2))
    marked = map(np.flatnonzero, (plane.any(axis=1), plane.any(axis=0), inside.any(axis=(0, 1))))
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in marked)
