"""The files of one modality of a case."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from secondread.imaging.volumes.files import has_several_planes, is_volume_file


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
    series: tuple[Path, ...] = ()
    """The files of a DICOM series that was picked out of a tree. `image` is then the first."""
    masks: tuple[tuple[str, Path], ...] = ()
    """Several files to take the mask from, each with the name of its region or with none. `mask` is then the first."""
    guessed: bool = False
    """Whether only its name and place in a folder say that the image is no mask."""

    def masked_by(self, masks: list[tuple[str, Path]]) -> "Scan":
        """Returns the scan with these masks, each given with the name of its region or with none."""
        plain = len(masks) == 1 and not masks[0][0]
        return replace(self, mask=masks[0][1] if masks else None, masks=() if plain else tuple(masks))

    def files(self) -> list[Path]:
        named = (self.image, self.mask, self.fa, self.md, *self.series, *(path for _, path in self.masks))
        return [path for path in named if path]

    def is_volume(self) -> bool:
        paths = [path for path in (self.image, self.mask, self.fa) if path]
        if self.series or any(is_volume_file(path) or os.path.isdir(path) for path in paths):
            return True
        return self.image is not None and has_several_planes(self.image)
