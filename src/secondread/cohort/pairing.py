"""Which of the volumes in a folder belong together."""

import re
from collections import Counter
from pathlib import Path

from secondread.errors import InputError
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import stem

_MASK_WORDS = {"mask", "masks", "seg", "segmentation", "segmentations", "label", "labels", "labelstr", "roi"}
_IMAGE_WORDS = {"image", "images", "imagestr", "img"}
_MOST_MODALITIES = 12

Named = dict[Path, dict[str, Path]]
"""For each folder, its files by what their names say beyond "image", "mask" and the folder's own name."""


def pair_volumes(root: Path, volumes: list[Path], shallowest: int) -> tuple[dict[Path, tuple[Scan, ...]], list[Path]]:
    """Each case's scans, and the masks left over. Only a folder deeper than `shallowest` can be one case.

    Where most folders hold the same names, each is a case and the names are its modalities.
    """
    images, masks = _by_name(volumes)
    if not images:
        raise InputError("Its only volumes are masks. For DICOM series or pictures with masks, give a sheet.")
    counts = Counter(name for named in images.values() for name in named)
    folders_are_cases = (
        all(len(folder.parts) > shallowest for folder in images)
        and max(counts.values()) > len(images) / 2
        and len(counts) <= _MOST_MODALITIES
        and not any(name.isdigit() for name in counts)
    )
    maps = {"fa", "md"} if folders_are_cases and counts.keys() >= {"fa", "md"} else set()
    cases: dict[Path, tuple[Scan, ...]] = {}
    for folder, named in images.items():
        own = masks.get(folder, {})

        def mask(name: str, own: dict[str, Path] = own) -> Path | None:
            return root / own[found] if (found := name if name in own else "") in own else None

        if not folders_are_cases:
            cases |= {path: (Scan("", root / path, mask(name)),) for name, path in named.items()}
            continue
        # A modality that one case lacks becomes a missing file, and so that case's fault.
        files = {name: root / named.get(name, folder / name) for name in sorted(counts)}
        scans = [Scan(name if len(files) > 1 else "", files[name], mask(name)) for name in files if name not in maps]
        if maps:
            scans.append(Scan("dti_maps", mask=mask("fa"), fa=files["fa"], md=files["md"]))
        cases[folder] = tuple(scans)
    used = {scan.mask for scans in cases.values() for scan in scans}
    return cases, [path for named in masks.values() for path in named.values() if root / path not in used]


def has_mask(volumes: list[Path]) -> bool:
    return bool(_by_name(volumes)[1])


def _by_name(volumes: list[Path]) -> tuple[Named, Named]:
    images, masks = Named(), Named()
    for path in volumes:
        folder, words = path.parent, _words(stem(path))
        if folder.name.casefold() in _MASK_WORDS | _IMAGE_WORDS:
            folder, words = folder.parent, [*words, folder.name.casefold()]
        kind = (masks if _MASK_WORDS.intersection(words) else images).setdefault(folder, {})
        prefix = _words(folder.name)
        words = words[len(prefix) :] if words[: len(prefix)] == prefix else words
        name = "_".join(word for word in words if word not in _MASK_WORDS | _IMAGE_WORDS)
        if kind.setdefault(name, path) != path:
            raise InputError(f"'{path}' and '{kind[name]}' seem to be one volume twice. Remove one, or give a sheet.")
    return images, masks


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())
