"""The files of one modality of a case."""

import os
from dataclasses import dataclass
from pathlib import Path

from secondread.imaging.volumes.files import is_volume_file


@dataclass(frozen=True)
class Scan:
    """The modality is empty where a case has only one."""

    modality: str = ""
    image: Path | None = None
    mask: Path | None = None
    bval: Path | None = None
    bvec: Path | None = None
    fa: Path | None = None
    md: Path | None = None
    mask_label: int | None = None
    """The value that marks this case's region in its mask, as in a PyRadiomics batch sheet."""

    def is_volume(self) -> bool:
        return any(path and (is_volume_file(path) or os.path.isdir(path)) for path in (self.image, self.mask, self.fa))
