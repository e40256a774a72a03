"""Which of the pictures in a folder are masks, and of which image."""

import re
from collections import Counter
from pathlib import Path

from secondread.cohort.columns import key
from secondread.cohort.pairing import IMAGE_WORDS, Paired
from secondread.imaging.scan import Scan

_MASK_FOLDERS = {"mask", "masks", "lungmask", "lungmasks", "segmentation", "segmentations"}
_BESIDE_IMAGES = {"labels", "labelstr", "labelsts", "groundtruth", "gt"}  # elsewhere these may be a class's name
_MARKED = re.compile(r"(.*\w.*?)[ _.-]+(?:mask|seg|segmentation|roi|gt)(?:[ _.-]*\d+)?|(?:mask|seg)[ _.-]+(.+)", re.I)


def pair_pictures(root: Path, pictures: list[Path]) -> Paired:
    masks: dict[Path | None, list[tuple[str, Path]]] = {}
    for path, owner in (owners := picture_masks(pictures)).items():
        masks.setdefault(owner, []).append(("", root / path))
    return {path: (Scan(image=root / path).masked_by(masks.get(path, [])),) for path in pictures if path not in owners}


def picture_masks(pictures: list[Path]) -> dict[Path, Path | None]:
    """Returns each mask's image, or None if it has none.

    A mask has a name such as `x_mask.png`, or lies in a folder such as `masks`. Its image is the one of that name in
    the same place or, failing that, the only one of that name anywhere.
    """
    keys = {folder: [key(name) for name in folder.parts] for folder in {path.parent for path in pictures}}
    has_image_folder = any(IMAGE_WORDS.intersection(names) for names in keys.values())
    words = _MASK_FOLDERS | (_BESIDE_IMAGES if has_image_folder else set())
    places = {
        folder: tuple(name for name in names if name not in words | IMAGE_WORDS) for folder, names in keys.items()
    }
    apart = {path for path in pictures if not words.isdisjoint(keys[path.parent])}
    marked = {path: found[1] or found[2] for path in pictures if (found := _MARKED.fullmatch(path.stem))}
    if not (apart or marked):
        return {}
    # nnU-Net adds a channel's number to an image's name, and none to its mask's.
    names = {
        path: path.stem.casefold().removesuffix("_0000" * (path.parent.name in ("imagesTr", "imagesTs")))
        for path in pictures
        if path not in apart
    }
    near, counts = {(places[path.parent], name): path for path, name in names.items()}, Counter(names.values())
    anywhere = {name: path for path, name in names.items() if counts[name] == 1}
    owners: dict[Path, Path | None] = {}
    for path in (path for path in pictures if path in apart or path in marked):
        wanted = [name.casefold() for name in [path.stem] * (path in apart) + [marked.get(path, "")] if name]
        found_near = (near.get((places[path.parent], name)) for name in wanted)
        owners[path] = next(filter(None, found_near), None)
    # Only where a set keeps all its masks elsewhere, since a class's lone stray may have a namesake in another class.
    if not any(owners.values()):
        owners = {path: anywhere.get(marked.get(path, path.stem).casefold()) for path in owners}
    if 2 * sum(owners[path] is not None for path in marked) < len(marked):  # such as crops that are all named x_roi
        return {path: owner for path, owner in owners.items() if owner or path in apart}
    return owners
