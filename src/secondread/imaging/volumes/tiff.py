"""A TIFF whose pages are the slices of a volume."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile

from secondread.errors import InputError
from secondread.imaging.files import decoding
from secondread.imaging.volumes.volume import Volume, millimetres


def is_stack(path: Path) -> bool:
    """Whether it has several pages, thumbnails apart."""
    with suppress(InputError), decoding(), tifffile.TiffFile(path) as file:
        return len(_pages(file)) > 1
    return False


def open_stack(path: Path) -> Volume:
    with tifffile.TiffFile(path) as file:
        pages, sizes, spacing = _pages(file), file.series[0].sizes, _spacing(file)
        if len({page.shape for page in pages}) > 1 or len(pages[0].shape) != 2 or sizes.get("channel", 1) > 1:
            raise InputError("Its pages differ in size, or have colours or channels. Save one grey stack.")
        places, (rows, columns) = [page.index for page in pages], pages[0].shape
    frames = sizes.get("time", 1) if sizes.get("depth", 1) > 1 else 1

    def planes() -> Iterator[np.ndarray]:
        with tifffile.TiffFile(path) as file:
            for place in places:
                yield file.pages[place].asarray().T

    # As in a folder of pictures, columns run to the patient's left and rows to their back.
    affine = np.diag([*np.multiply(spacing, [-1, -1, 1]), 1]) if spacing else np.eye(4)
    count = len(places) // frames
    numbers = tuple(range(1, count + 1))
    return Volume((columns, rows, count), affine, planes, frames, False, bool(spacing), numbers, slice_axis=2)


def _pages(file: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    return [page for page in (one.aspage() for one in file.pages) if not page.is_reduced]


def _spacing(file: tifffile.TiffFile) -> list[float]:
    """Returns the voxel size in millimetres, if ImageJ or OME states it. A plain resolution is only that of print."""
    imagej, ome = file.imagej_metadata or {}, file.ome_metadata or ""
    if unit := millimetres(imagej.get("unit", "")):
        return [unit / per_unit for per_unit in file.pages.first.resolution] + [unit * abs(imagej.get("spacing", 1))]
    stated = dict(re.findall(r'PhysicalSize([XYZ](?:Unit)?)="([^"]*)"', ome))
    sizes = [float(stated.get(axis, 0)) * millimetres(stated.get(f"{axis}Unit", "um")) for axis in "XYZ"]
    return sizes if all(sizes) else []
