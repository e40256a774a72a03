"""NRRD and MetaImage. These are read whole, in their stored type."""

import math
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
import SimpleITK

from secondread.errors import InputError
from secondread.imaging.volumes.volume import LPS_TO_RAS, Segment, Volume, millimetres


def open_itk(path: Path, as_stored: bool) -> Volume:
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, rank = reader.GetSize(), reader.GetDimension()
    shape, frames, axes = (*size, 1)[:3], math.prod(size[3:]) * reader.GetNumberOfComponents(), min(rank, 3)
    affine = np.eye(4)
    affine[:axes, :axes] = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:axes, :axes]
    affine[:axes, 3] = reader.GetOrigin()[:axes]
    # ITK passes a NRRD's units by.
    header = _nrrd_header(path) if is_nrrd else {}
    units = [unit for unit in header.get("space units", header.get("units", [])) if unit not in ("", "???")]
    for axis, unit in enumerate([] if as_stored else units[:axes]):
        if not millimetres(unit):
            raise InputError(f"Its voxel size is in '{unit}', which is no known length. Save it in millimetres.")
        affine[axis] *= millimetres(unit)

    def planes() -> Iterator[np.ndarray]:
        image = reader.Execute()
        voxels = SimpleITK.GetArrayViewFromImage(image).reshape(-1, shape[1], shape[0], reader.GetNumberOfComponents())
        for component in range(voxels.shape[3]):
            for plane in voxels[..., component]:
                yield plane.T.copy(order="F")  # the view dies with the image

    return Volume(shape, LPS_TO_RAS @ affine, planes, frames, segments=_segments(header, frames))


def _nrrd_header(path: Path) -> dict[str, Any]:
    """pynrrd drops the letters of a name that are not ASCII, unless it is given text."""
    with path.open("rb") as file:
        lines = [line.decode(errors="replace") for line in takewhile(bytes.strip, file)]
    return nrrd.read_header(lines)


def _segments(header: dict[str, Any], layers: int) -> tuple[Segment, ...]:
    """Returns those of 3D Slicer. Its older files give each segment a layer of its own, and state neither."""
    numbers = [int(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_Name", key))]
    return tuple(
        Segment(
            header[f"Segment{number}_Name"],
            int(header.get(f"Segment{number}_LabelValue", 1)),
            int(header.get(f"Segment{number}_Layer", number if layers > 1 else 0)),
        )
        for number in sorted(numbers)
    )
