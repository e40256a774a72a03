"""A cohort from a folder: a subfolder per class, perhaps under train, val and test."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from secondread.cohort.case import MAX_CASES, PARTS, Case, Cohort, Usable
from secondread.cohort.choosing import choose, scans_of, without_localizers
from secondread.cohort.columns import key
from secondread.cohort.contents import Contents, Found
from secondread.cohort.dicom_index import Series
from secondread.cohort.pairing import is_mask
from secondread.errors import Fault, InputError, counted, listed, private_note
from secondread.imaging.headers import FEWEST_SLICES
from secondread.text import text_of


def cohort_from_folder(root: Path, labelled: bool, usable: Usable, series: str, stored: bool) -> Cohort:
    """`series` is as --series gives it. `stored` says whether the DICOM index may be kept in the cache."""
    contents, cohort = Contents.of(root, stored), Cohort()
    found = _find(contents, labelled, usable)
    if not found:
        raise InputError("The folder holds no images or volumes. Check the path.")
    if len(found) > MAX_CASES:
        raise InputError(f"The folder has more than the limit of {MAX_CASES:,} images. Divide it.")
    tops = {one.path.parts[0] for one in found if len(one.path.parts) > 1}
    if labelled and not tops:
        raise InputError("The folder has no subfolders of images. Put each class in its own, or give a sheet.")
    divided = bool(tops) and all(key(top) in PARTS for top in tops)
    if labelled and not divided and any(key(top) in PARTS for top in tops):
        raise InputError(
            f"The subfolders {listed(sorted(tops))} mix train, val or test with other names. "
            "Keep only classes there, or only those three, or give a sheet."
        )
    taken = []
    for group in _rivals(found, labelled, series):
        try:
            # A model's choice of series says nothing about a lone file, which has no description.
            pattern = series if labelled or group[0].series or len(group[0].scans) > 1 else ""
            cohort.series_chosen |= bool(pattern)
            chosen = choose(group, pattern)
            one = replace(chosen[0][1], scans=scans_of(chosen, pattern))
        except InputError as error:
            cohort.faults.append(Fault(text_of(group[0].path), None, str(error)))
            taken += group
            continue
        taken.append(one)
        name = text_of(one.path if one.path.name else Path(root.resolve().name))
        folders = name.split("/")[:-1]
        if len(folders) > divided:
            part = PARTS[key(folders[0])] if divided else None
            cohort.cases.append(Case(name, one.scans, folders[divided].strip(), one.patient, part))
        elif labelled:
            cohort.faults.append(Fault(name, root / one.path, "It lies outside the class folders. Move it into one."))
        else:
            cohort.cases.append(Case(name, one.scans, patient=one.patient))
    if passed_over := contents.unused(taken):
        cohort.stray_masks = sorted(map(text_of, {*passed_over} & {*contents.masks()}))
        note = f"Passed over {counted(len(passed_over), 'item')}, as no case"
        cohort.notes.append(private_note(f"{note}: {listed([*map(text_of, passed_over)], 5)}.", f"{note}."))
    return cohort


def _find(contents: Contents, labelled: bool, usable: Usable) -> list[Found]:
    """Returns the folder's volumes, or else its series, or else its films."""
    stacks = [] if usable == "none" else _stacks(contents.series, labelled)
    films = [*contents.pictures, *(path for one in contents.series for path in one.files())]
    if contents.volumes and not _are_strays(contents.volumes, films, labelled, usable):
        if volumes := contents.paired_volumes(shallowest=labelled):
            return volumes
        if not stacks:
            raise InputError("Its only volumes are masks. Give a sheet with an image and a mask column.")
    if stacks:
        divided = all(key(one.first.parts[0]) in PARTS for one in stacks)
        return contents.stacks(stacks, shallowest=labelled + divided if labelled else -1)
    return contents.films(contents.series)


def _stacks(series: list[Series], labelled: bool) -> list[Series]:
    """Returns the series, if most of the images are slices of stacks, and the slices are not labelled one by one."""

    def class_of(folder: str) -> str:
        return next((name for name in Path(folder).parts if key(name) not in PARTS), "")

    stacks = [one for one in series if len(one.positions) >= (2 if one.outlines else FEWEST_SLICES)]
    if 2 * sum(len(one.instances) for one in stacks) <= sum(len(one.instances) for one in series):
        return []
    return [] if labelled and any(len({*map(class_of, one.folders)}) > 1 for one in series) else series


def _rivals(found: list[Found], labelled: bool, series: str) -> list[list[Found]]:
    """Returns groups that each give one case. A study's series are one group, unless nothing hangs on the choice."""
    groups: dict[object, list[Found]] = {}
    for one in sorted(found, key=lambda one: one.path):
        together = one.header and (one.scans[0].series or series)
        place = one.path.parts[:1] if labelled else ()
        groups.setdefault((place, one.header.patient, one.header.study) if one.header and together else one, []).append(
            one
        )
    if labelled or series:
        return list(groups.values())
    return [[one] for group in groups.values() for one in without_localizers(group)]


def _are_strays(volumes: list[Path], pictures: list[Path], labelled: bool, usable: Usable) -> bool:
    """Volumes count before the pictures beside them, unless they are few and of no use, or only the pictures are
    enough for a study."""
    if len(volumes) <= len(pictures) and (usable == "none" or (usable == "masked" and not any(map(is_mask, volumes)))):
        return True
    by_class = [
        Counter(next((name for name in path.parts[:-1] if key(name) not in PARTS), "") for path in paths)
        for paths in (volumes, pictures)
    ]
    few, many = (sum(count >= 3 for name, count in counts.items() if name) for counts in by_class)
    return labelled and few < 2 <= many and by_class[0].keys() <= {"", *by_class[1]}
