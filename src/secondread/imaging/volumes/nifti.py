"""NIfTI."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip

from secondread.errors import InputError
from secondread.imaging.volumes.volume import Segment, Volume

_SLAB = 1 << 19  # bytes
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # in a metre and in a micron, by the header's unit code
_LABEL = re.compile(r'<Label Key="(\d+)"[^>]*><!\[CDATA\[([^]]*)\]\]>')  # as TotalSegmentator names its labels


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
    to_millimetres = np.diag([_MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)] * 3 + [1])
    two_places = (
        header["sform_code"] and header["qform_code"] and not np.allclose(header.get_qform(), affine, atol=0.01)
    )

    def slabs() -> Iterator[np.ndarray]:
        size = shape[0] * shape[1] * stored.dtype.itemsize
        # ISA-L inflates several times faster than zlib, and frees the interpreter for longer.
        opener = igzip.open if stored.file_like.lower().endswith(".gz") else open
        with opener(stored.file_like, "rb") as file:
            file.seek(stored.offset)
            for _, first in product(range(frames), range(0, shape[2], most := 1 + _SLAB // size)):
                wanted = size * min(most, shape[2] - first)
                if len(content := file.read(wanted)) < wanted:
                    raise InputError("The file is truncated: it has fewer voxels than its header says. Copy it again.")
                slab = np.frombuffer(content, stored.dtype).reshape((*shape[:2], -1), order="F")
                yield slab if (stored.slope, stored.inter) == (1, 0) else slab * np.float64(stored.slope) + stored.inter
            file.read(1)  # reaching the end verifies gzip's checksum

    described = b"".join(extension.content for extension in header.extensions).decode(errors="replace")
    return Volume(
        shape,
        to_millimetres @ affine,
        slabs,
        frames,
        placed,
        slice_axis=header.get_dim_info()[2],
        other_affine=to_millimetres @ header.get_qform() if two_places else None,
        segments=tuple(Segment(name, int(value)) for value, name in _LABEL.findall(described) if int(value)),
    )
