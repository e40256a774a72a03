"""NIfTI."""

import math
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
from nibabel.openers import ImageOpener

from secondread.errors import InputError
from secondread.imaging.volumes.volume import Volume

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # in a metre and in a micron, by the header's unit code


def open_nifti(path: Path) -> Volume:
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Pair):
        raise InputError("This is not NIfTI, and its orientation is unknown. Convert it to NIfTI.")
    header, stored = image.header, image.dataobj
    if stored.dtype.kind not in "iuf":
        raise InputError("Its voxels are colours or complex numbers. Export a grey volume.")
    shape, frames = (*image.shape, 1, 1)[:3], math.prod(image.shape[3:])
    placed = bool(header["sform_code"] or header["qform_code"])
    affine = image.affine if placed else np.diag([*header["pixdim"][1:4].astype(float), 1])
    affine = np.diag([_MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)] * 3 + [1]) @ affine

    def planes() -> Iterator[np.ndarray]:
        size = shape[0] * shape[1] * stored.dtype.itemsize
        with ImageOpener(stored.file_like) as file:
            file.seek(stored.offset)
            for _ in range(shape[2] * frames):
                if len(content := file.read(size)) < size:
                    raise InputError("The file is truncated: it has fewer voxels than its header says. Copy it again.")
                plane = np.frombuffer(content, stored.dtype).reshape(shape[:2], order="F")
                yield (
                    plane if (stored.slope, stored.inter) == (1, 0) else plane * np.float64(stored.slope) + stored.inter
                )
            file.read(1)  # reaching the end verifies gzip's checksum

    return Volume(shape, affine, planes, frames, placed, slice_axis=header.get_dim_info()[2])
