"""From a case's mask files, and the name of a region, to one mask."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from secondread.errors import InputError
from secondread.imaging.files import decoding
from secondread.imaging.headers import OUTLINES, read_summary
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import dicom_files, is_volume_file, open_volume, stem
from secondread.imaging.volumes.mask import Mask, on_grid, read_mask
from secondread.imaging.volumes.names import NoSuchRegionError, choose_regions, matching
from secondread.imaging.volumes.volume import Volume, require_region_size


class MaskChoice(NamedTuple):
    name: str = ""
    """As --mask-name gives it."""
    from_model: bool = False
    """Whether the name is a saved model's, so that a new case's plain mask need not carry it."""


def laid_mask(scan: Scan, image: Volume, choice: MaskChoice, remarks: list[str]) -> Mask:
    """Returns the chosen region on the image's grid. Several that are joined get the labels 1, 2 and so on."""
    assert scan.mask
    if scan.mask_label is not None and _holds_outlines(scan.mask):
        raise InputError("Its regions have names, so the sheet's Label cannot choose one. Use --mask-name instead.")
    named = scan.masks or _volumes_in(scan.mask)
    if not choice.name:  # a plain mask beside named ones is the one meant
        named = tuple(one for one in named if not one[0]) or named
    titles = list(dict.fromkeys(title for title, _ in named if title))
    # The name of a lone file or column is only a second way to choose it: the file may name regions of its own.
    if not titles or (len(named) == 1 and not matching(titles, choice.name)):
        paths = [path for _, path in named] or [scan.mask]
        if outlined := _outlined(paths, image, choice.name, remarks):
            return on_grid(outlined, image, remarks)
        choice = MaskChoice(choice.name) if titles else choice  # a mask named as another region is not the model's
        parts = [(1, _read(path, scan.mask_label, choice, remarks)) for path in paths]
    else:
        parts = [
            (label, _titled(path, title, scan.mask_label, image, remarks))
            for label, place in enumerate(choose_regions(titles, choice.name), 1)
            for title, path in named
            if title == titles[place]
        ]
    parts = [(label, on_grid(mask, image, remarks)) for label, mask in parts]
    return parts[0][1] if len(parts) == 1 else _joined(parts)


def _titled(path: Path, title: str, label: int | None, image: Volume, remarks: list[str]) -> Mask:
    """Reads a file that was chosen by its own name or its column's. Of several regions in it, that name picks one."""
    try:
        return _outlined([path], image, title, remarks) or _read(path, label, MaskChoice(title), remarks)
    except NoSuchRegionError:
        return _outlined([path], image, "", remarks) or _read(path, label, MaskChoice(), remarks)


def _holds_outlines(path: Path) -> bool:
    headers = (read_summary(str(file)) for file in dicom_files(path))
    return any(header.sop_class in OUTLINES for header in headers if header)


def _volumes_in(folder: Path) -> tuple[tuple[str, Path], ...]:
    """A folder of volumes, as TotalSegmentator writes one, has a file for each region."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return tuple((stem(path), path) for path in files if is_volume_file(path) and not path.name.startswith("."))


def _outlined(paths: list[Path], image: Volume, name: str, remarks: list[str]) -> Mask | None:
    with decoding():
        if not (files := [file for path in paths for file in dicom_files(path)]):
            return None
        from secondread.imaging.volumes.outlines import read_outlines  # slow to import

        return read_outlines(files, image, name, remarks)


def _read(path: Path, label: int | None, choice: MaskChoice, remarks: list[str]) -> Mask:
    volume = open_volume(path, as_mask=True)
    if volume.segments and (choice.name or volume.frames > 1):
        mask = read_mask(_chosen_segments(volume, choice.name), remarks)
    else:
        mask = read_mask(volume, remarks)
        if choice.name and not any(matching([stem(path)], f"*{name.strip()}*") for name in choice.name.split(",")):
            if not choice.from_model or len(np.unique(mask.labels[mask.labels != 0])) > 1:
                raise NoSuchRegionError(
                    f"It has no named regions, so --mask-name '{choice.name}' matches nothing. Drop that, or pick a "
                    "label by its number with --mask-labels."
                )
            remarks.append("The mask has one unnamed region, which is taken for the model's")
    if label is None:
        return mask
    if not (inside := mask.labels == label).any():
        raise InputError(
            f"It has no label {label}, which the sheet's Label column gives. Correct the cell or the mask. "
            "If that column holds classes, rename it, or name it with --label."
        )
    return replace(mask, labels=np.where(inside, mask.labels, 0))


def _chosen_segments(volume: Volume, name: str) -> Volume:
    """Returns a label map of the segments with that name, or of all of them, from whichever layers they lie in."""
    chosen = list(volume.segments)
    if name:
        chosen = [chosen[place] for place in choose_regions([segment.name for segment in chosen], name)]

    def planes() -> Iterator[np.ndarray]:
        labels = np.zeros(volume.shape, np.uint8, "F")
        for layer, first, slab in volume.slabs():
            for label, segment in enumerate(chosen, 1):
                if segment.layer == layer:
                    labels[:, :, first : first + slab.shape[2]][slab == segment.value] = label
        yield labels

    return replace(volume, source=planes, frames=1)


def _joined(parts: list[tuple[int, Mask]]) -> Mask:
    corner = np.min([mask.corner for _, mask in parts], axis=0)
    size = np.max([mask.corner + mask.labels.shape for _, mask in parts], axis=0) - corner
    require_region_size(size.prod())
    labels = np.zeros(size, np.uint8)
    for label, mask in parts:
        start = mask.corner - corner
        labels[tuple(map(slice, start, start + mask.labels.shape))][mask.labels != 0] = label
    return Mask(labels, corner, parts[0][1].grid)
