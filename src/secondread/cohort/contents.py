"""What a folder holds that could be a case: pictures, volumes and DICOM series, each with its masks."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from secondread.cohort.case import MAX_CASES
from secondread.cohort.dicom_index import Series, index_tree
from secondread.cohort.layouts import bids_subject, pair_bids, pair_nnunet
from secondread.cohort.pairing import is_mask, pair_volumes, with_usual_regions, without_role
from secondread.cohort.picture_pairing import pair_pictures, picture_masks
from secondread.errors import InputError, counted
from secondread.imaging.files import PICTURE_SUFFIXES, is_image
from secondread.imaging.headers import Summary
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import is_nifti_data, is_volume_file, stem
from secondread.text import text_of


@dataclass(frozen=True, eq=False)
class Found:
    """The files of one possible case."""

    path: Path
    """The file or folder that names it, relative to the root."""
    scans: tuple[Scan, ...]
    series: Series | None = None
    patient: str = ""
    """Where the layout gives it."""

    @property
    def header(self) -> Summary | None:
        return self.series.header if self.series else None

    def __str__(self) -> str:
        if not self.series:
            return f"'{text_of(self.path)}'"
        header, size = self.series.header, counted(self.series.slices, "image")
        facts = ", ".join(filter(None, (header.modality, self.series.date, size)))
        return f"'{header.description}' ({facts}, at {text_of(self.path)})"


@dataclass
class Contents:
    """Every path is relative to the root."""

    root: Path
    series: list[Series]
    pictures: list[Path] = field(default_factory=list)
    """With them are the DICOM files that are too damaged to place in a series."""
    volumes: list[Path] = field(default_factory=list)
    rest: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, root: Path, cached: bool) -> "Contents":
        tree = index_tree(root, cached=cached)
        contents = cls(root, tree.series, rest=tree.documents + [one.first for one in tree.outlines])
        if len(tree.series) + len(tree.others) > 2 * MAX_CASES:  # each image may have a mask
            raise InputError(f"The folder has more than the limit of {MAX_CASES:,} images. Divide it.")
        for path in tree.others:
            if path.name.lower().endswith((".bval", ".bvec")) or is_nifti_data(root / path):
                continue
            if is_volume_file(path):
                contents.volumes.append(path)
            else:
                (contents.pictures if is_image(root / path) else contents.rest).append(path)
        return contents

    def masks(self) -> list[Path]:
        """Returns the volumes and pictures whose names say that they are masks."""
        return list(filter(is_mask, self.volumes)) + list(picture_masks(self.pictures))

    def paired_volumes(self, shallowest: int) -> list[Found]:
        """Only a folder deeper than `shallowest` can be one case."""
        paired = (
            pair_nnunet(self.root, self.volumes)
            or pair_bids(self.root, self.volumes)
            or pair_volumes(self.root, self.volumes, shallowest)
        )
        return [
            Found(path, _guessed(scans), patient=bids_subject(path))
            for path, scans in with_usual_regions(paired).items()
        ]

    def films(self, series: list[Series]) -> list[Found]:
        """Returns the pictures, and each file of `series` on its own."""
        owners = {path: one for one in series for path in one.files()}
        paired = pair_pictures(self.root, sorted([*self.pictures, *owners]))
        found = [Found(path, _guessed(scans), owners.get(path)) for path, scans in paired.items()]
        return [
            replace(one, scans=(one.scans[0].masked_by(self._outlines(one.series)),))
            if one.series and not one.scans[0].mask
            else one
            for one in found
        ]

    def stacks(self, series: list[Series], shallowest: int) -> list[Found]:
        """Returns each series as one volume, named by its folder if that is its own and deeper than `shallowest`."""
        sharing = Counter(folder for one in self.series for folder in one.folders)
        damaged: dict[Path, list[Path]] = {}
        for path in self.pictures:
            if path.suffix.lower() not in PICTURE_SUFFIXES:
                damaged.setdefault(path.parent, []).append(path)
        beside, found = self._masks_of_patients(), []
        masks = {path: without_role(stem(path)) for path in self.volumes if is_mask(path)}
        counts = Counter(masks.values())
        named = {name: [("", self.root / path)] for path, name in masks.items() if name and counts[name] == 1}
        for one in series:
            folder = Path(os.path.commonpath(list(one.folders)))
            own = len(one.folders) == 1 and sharing[min(one.folders)] == 1
            files = tuple(self.root / path for path in one.files() + damaged.get(folder, []) * own)
            near = [beside[place] for place in one.first.parents if place in beside]
            near += [named[name] for name in map(without_role, (one.header.patient, folder.name)) if name in named]
            scan = Scan(image=files[0], series=files).masked_by(self._outlines(one) or next(iter(near), []))
            found.append(Found(folder if own and len(folder.parts) > shallowest else one.first, (scan,), one))
        return found

    def unused(self, found: list[Found]) -> list[Path]:
        """Returns the files that none of these cases has. A series stands as its first file."""
        used = {path for one in found for scan in one.scans for path in scan.files()}
        every = [*self.pictures, *self.volumes, *self.rest, *(one.first for one in self.series)]
        return sorted(path for path in every if self.root / path not in used)

    def _outlines(self, series: Series) -> list[tuple[str, Path]]:
        return [("", self.root / outline.first) for outline in series.outlines]

    def _masks_of_patients(self) -> dict[Path, list[tuple[str, Path]]]:
        """Returns the mask volumes in each folder that has the series of one study, and no other, below it."""
        if not (masks := list(filter(is_mask, self.volumes))):
            return {}
        studies = {(place, one.header.patient, one.header.study) for one in self.series for place in one.first.parents}
        counts = Counter(place for place, _, _ in studies)
        found: dict[Path, list[tuple[str, Path]]] = {}
        for path in masks:
            place = next((place for place in path.parents[:2] if counts[place]), path.parent)
            if counts[place] == 1:
                found.setdefault(place, []).append((path.name.partition(".")[0], self.root / path))
        return found


def _guessed(scans: tuple[Scan, ...]) -> tuple[Scan, ...]:
    return tuple(replace(scan, guessed=True) for scan in scans)
