"""Which of the volumes in a folder belong together, by their names."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from secondread.errors import InputError
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import stem

MASK_WORDS = {
    "mask",
    "masks",
    "seg",
    "segmentation",
    "segmentations",
    "label",
    "labels",
    "labelstr",
    "labelsts",
    "roi",
    "gt",
}
IMAGE_WORDS = {"image", "images", "imagestr", "imagests", "img"}
_ROLE_WORDS = MASK_WORDS | IMAGE_WORDS
_MOST_MODALITIES = 12

Named = dict[Path, dict[str, Path]]
"""For each folder, its files by what their names say beyond "image", "mask" and the folder's own name."""
Paired = dict[Path, tuple[Scan, ...]]
"""Each case's scans, by the file or the folder that names it."""


def pair_volumes(root: Path, volumes: list[Path], shallowest: int) -> Paired:
    """Only a folder deeper than `shallowest` can be one case.

    Where most folders hold the same names, each is a case and the names are its modalities.
    """
    images, masks = _by_name(volumes)
    counts = Counter(name for named in images.values() for name in named)
    modalities = usual(counts, len(images))
    folders_are_cases = (
        all(len(folder.parts) > shallowest for folder in images)
        and max(counts.values(), default=0) > len(images) / 2
        and len(modalities) <= _MOST_MODALITIES
        and not any(name.isdigit() for name in modalities)
        and sum(counts[name] for name in modalities) > counts.total() / 2
    )
    organs = set(usual(Counter(name for named in masks.values() for name in named), len(masks)))
    maps = {"fa", "md"} if folders_are_cases and {*modalities} >= {"fa", "md"} else set()
    cases = Paired()
    for folder, named in images.items():
        own = _masks_of(named.keys(), masks.get(folder, {}), organs, folders_are_cases or len(named) == 1)
        own = {name: [(title, root / path) for title, path in titled] for name, titled in own.items()}
        if not folders_are_cases:
            cases |= {path: (Scan("", root / path).masked_by(own[name]),) for name, path in named.items()}
            continue
        # A modality that one case lacks becomes a missing file, and so that case's fault.
        files = {name: root / named.get(name, folder / name) for name in modalities}
        scans = [
            Scan(name if len(files) > 1 else "", files[name]).masked_by(own.get(name, own[""]))
            for name in files
            if name not in maps
        ]
        if maps:
            scans.append(Scan("dti_maps", fa=files["fa"], md=files["md"]).masked_by(own.get("fa", own[""])))
        cases[folder] = tuple(scans)
    return cases


def usual(counts: Counter[str], cases: int) -> list[str]:
    """Returns the names that at least half of the cases have. The others are single cases' extras or misspellings."""
    return sorted(name for name, count in counts.items() if count >= cases / 2)


def _masks_of(
    images: Iterable[str], masks: dict[str, Path], organs: set[str], one_case: bool
) -> dict[str, list[tuple[str, Path]]]:
    """Returns the masks of each image in a folder, with their regions' names. Those under "" are for any image."""
    found: dict[str, list[tuple[str, Path]]] = {name: [] for name in ("", *images)}
    for name, path in masks.items():
        words = name.split("_")
        cuts = [(words[:n], words[n:]) for n in range(len(words), 0, -1)]
        cuts += [(words[n:], words[:n]) for n in range(1, len(words))]
        # The 2 of a_mask_2 numbers a region of `a`, but that of a_2_mask belongs to another case's name.
        cuts = [
            cut
            for cut in cuts
            if not "".join(cut[1]).isdigit() or words_in(stem(path))[-2:] in ([word, *cut[1]] for word in MASK_WORDS)
        ]
        if cut := next((cut for cut in cuts if "_".join(cut[0]) in found), None):
            found["_".join(cut[0])].append(("_".join(cut[1]), path))
        elif one_case and (name in organs or path.parent.name.casefold() == "segmentations"):
            found[""].append((name, path))
    return {name: titled or found[""] for name, titled in found.items()}


def is_mask(volume: Path) -> bool:
    return bool(MASK_WORDS.intersection([*words_in(stem(volume)), volume.parent.name.casefold()]))


def _by_name(volumes: list[Path]) -> tuple[Named, Named]:
    """Returns the images and the masks. Folders named only for their role, such as `masks`, are looked through."""
    marked = {path for path in volumes if is_mask(path) or MASK_WORDS.intersection(map(str.casefold, path.parts))}
    if len(marked) == len(volumes):  # they all lie below one folder such as `segmentation`
        marked = set(filter(is_mask, volumes))
    images, masks = Named(), Named()
    for path in sorted(volumes, key=marked.__contains__):
        folder = Path(*(name for name in path.parent.parts if name.casefold() not in _ROLE_WORDS))
        words = words_in(stem(path))
        if path in marked and not is_mask(path):  # as in masks/liver/case1.nii and masks/case1/liver.nii
            while folder not in images and folder.name:
                folder, words = folder.parent, words_in(folder.name) + words
        prefix = words_in(folder.name)
        words = words[len(prefix) :] if words[: len(prefix)] == prefix else words
        name = re.sub(r"^volume_(?=\d+$)", "", without_role(" ".join(words)))  # LiTS pairs it with segmentation-1
        kind = (masks if path in marked else images).setdefault(folder, {})
        if kind.setdefault(name, path) != path:
            raise InputError(f"'{path}' and '{kind[name]}' seem to be one volume twice. Remove one, or give a sheet.")
    return images, masks


def without_role(name: str) -> str:
    return "_".join(word for word in words_in(name) if word not in _ROLE_WORDS)


def with_usual_regions(cases: Paired) -> Paired:
    """A case that lacks the others' region must not be measured in whichever other one it has."""
    titles = {
        path: [{title for title, _ in scan.masks} or ({""} if scan.mask else set()) for scan in scans]
        for path, scans in cases.items()
    }
    wanted = set(usual(Counter(title for own in titles.values() for title in set.union(*own)), len(cases)))
    return {
        path: tuple(
            scan.masked_by([]) if wanted and wanted.isdisjoint(own) else scan
            for scan, own in zip(scans, titles[path], strict=True)
        )
        for path, scans in cases.items()
    }


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())
