"""NRRD and MetaImage. These are read whole, in their stored type."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK

from secondread.imaging.volumes.volume import LPS_TO_RAS, Volume


def open_itk(path: Path) -> Volume:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if path.suffix.lower() in (".nrrd", ".nhdr") else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, rank = reader.GetSize(), reader.GetDimension()
    shape, frames, axes = (*size, 1)[:3], math.prod(size[3:]) * reader.GetNumberOfComponents(), min(rank, 3)
    affine = np.eye(4)
    affine[:axes, :axes] = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:axes, :axes]
    affine[:axes, 3] = reader.GetOrigin()[:axes]

    def planes() -> Iterator[np.ndarray]:
        image = reader.Execute()
        voxels = SimpleITK.GetArrayViewFromImage(image).reshape(-1, shape[1], shape[0], reader.GetNumberOfComponents())
        for component in range(voxels.shape[3]):
            for plane in voxels[..., component]:
                yield plane.T.copy(order="F")  # the view dies with the image

    return Volume(shape, LPS_TO_RAS @ affine, planes, frames)
