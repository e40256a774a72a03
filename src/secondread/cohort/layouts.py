"""The folder layouts that have a specification of their own: nnU-Net's and BIDS."""

import re
from collections import Counter
from pathlib import Path

import orjson

from secondread.cohort.pairing import MASK_WORDS, Paired, usual, words_in
from secondread.errors import InputError, in_brief
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import stem

_CHANNEL = re.compile(r"(.+)_(00\d\d)")
_BIDS_NAME = re.compile(r"(sub-[^\W_]+)(?:_(ses-[^\W_]+))?_(.+)")
_BIDS_SCANS = {"anat", "dwi", "pet", "ct"}


def pair_nnunet(root: Path, volumes: list[Path]) -> Paired:
    """Pairs `imagesTr/case_0000.nii.gz`, and the case's other channels, with `labelsTr/case.nii.gz`."""
    images = [path for path in volumes if path.parent.name.casefold() in ("imagestr", "imagests")]
    masks = {
        (path.parent.parent, path.parent.name[-2:].casefold(), stem(path)): root / path
        for path in volumes
        if path.parent.name.casefold() in ("labelstr", "labelsts")
    }
    channels: dict[Path, dict[str, Path]] = {}
    for path in images:
        # Without channels, as in the Medical Segmentation Decathlon, a case's own number may look like one.
        whole = (path.parent.parent, path.parent.name[-2:].casefold(), stem(path)) in masks
        if not whole and (named := _CHANNEL.fullmatch(stem(path))):
            channels.setdefault(path.with_name(named[1]), {})[named[2]] = root / path
    if sum("0000" in files for files in channels.values()) <= len(channels) / 2 or 2 * sum(
        map(len, channels.values())
    ) <= len(images):
        return {}
    numbers = usual(Counter(number for files in channels.values() for number in files), len(channels))
    names = _channel_names(root / next(iter(channels)).parent.parent / "dataset.json", numbers)
    return {
        case: tuple(
            Scan(
                names[number] if len(numbers) > 1 else "",
                files.get(number, root / f"{case}_{number}"),
                masks.get((case.parent.parent, case.parent.name[-2:].casefold(), case.name)),
            )
            for number in numbers
        )
        for case, files in channels.items()
    }


def _channel_names(description: Path, numbers: list[str]) -> dict[str, str]:
    """Returns the names that `dataset.json` gives, if it gives each channel its own."""
    try:
        stated = orjson.loads(description.read_text("utf-8-sig")) if description.is_file() else {}
        given = stated.get("channel_names") or stated.get("modality") or {}
        names = {number: "_".join(words_in(given.get(str(int(number)), ""))) for number in numbers}
    except (ValueError, AttributeError) as error:
        raise InputError(f"'{description}' cannot be read ({in_brief(error)}). Correct or remove it.") from None
    distinct = len({*names.values()} - {""}) == len(numbers)
    return names if distinct else {number: f"channel{int(number)}" for number in numbers}


def pair_bids(root: Path, volumes: list[Path]) -> Paired:
    """Each session of a subject is a case. Its masks lie beside its scans or under `derivatives`."""
    named = {path: found for path in volumes if (found := _BIDS_NAME.fullmatch(stem(path)))}
    images: dict[Path, dict[str, Path]] = {}
    sessions: dict[Path, tuple[str, str]] = {}
    masks: dict[tuple[str, str], list[tuple[Path, str]]] = {}
    for path, found in named.items():
        if (MASK_WORDS | {"dseg"}).intersection(words_in(found[3])):
            masks.setdefault((found[1], found[2]), []).append((path, found[3]))
        elif path.parent.name in _BIDS_SCANS and "derivatives" not in path.parts:
            images.setdefault(path.parent.parent, {})["_".join(words_in(found[3]))] = root / path
            sessions[path.parent.parent] = found[1], found[2]
    modalities = usual(Counter(name for files in images.values() for name in files), len(images))
    repeated = {session for session, count in Counter(sessions.values()).items() if count > 1}

    def scan(folder: Path, modality: str) -> Scan:
        # Two sets below one folder may both have a sub-01.
        home = Path(*folder.parts[: -2 if sessions[folder][1] else -1]) if sessions[folder] in repeated else Path()
        own = [(path, rest) for path, rest in masks.get(sessions[folder], []) if path.is_relative_to(home)]
        # Of one region's masks, the one that is named for this modality counts.
        fitting = {path: _region_of(rest) for path, rest in own if {*modality.split("_")} <= {*words_in(rest)}}
        own = [(path, rest) for path, rest in own if path in fitting or _region_of(rest) not in fitting.values()]
        titled = [(_region_of(rest), root / path) for path, rest in own]
        image = images[folder].get(modality, root / folder / modality)
        if len({title for title, _ in titled}) < len(titled):  # such as those of two raters, which must not be joined
            titled = [(rest, root / path) for path, rest in own]
        return Scan(modality if len(modalities) > 1 else "", image).masked_by(titled)

    return {folder: tuple(scan(folder, name) for name in modalities) for folder in images if modalities}


def _region_of(name: str) -> str:
    entities = dict(re.findall(r"([a-z]+)-([^\W_]+)", name))
    return entities.get("label") or entities.get("desc") or ""


def bids_subject(case: Path) -> str:
    """Returns the subject, if the case is a session's folder."""
    return case.parent.name if case.name.startswith("ses-") and case.parent.name.startswith("sub-") else ""
