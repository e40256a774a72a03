"""A cohort from a folder: a subfolder per class, perhaps under train, val and test."""

import os
import re
from collections import Counter
from pathlib import Path

from secondread.cohort.case import MAX_CASES, PARTS, Case, Cohort, Usable
from secondread.cohort.columns import key
from secondread.cohort.pairing import has_mask, pair_volumes
from secondread.errors import Fault, InputError, counted, listed, private_note
from secondread.imaging.files import is_document, is_image
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import is_volume_file

_MASK_FOLDERS = {"mask", "masks", "lungmask", "lungmasks", "segmentation", "segmentations"}
_MASK_ENDING = re.compile(r"(.*\w.*?)[ _.-]+(mask|seg|segmentation|roi)([ _.-]*\d+)?", re.I)


def cohort_from_folder(root: Path, labelled: bool, usable: Usable) -> Cohort:
    pictures, volumes, passed_over = _walk(root)
    if volumes and not _are_strays(volumes, pictures, labelled, usable):
        found, strays = pair_volumes(root, volumes, shallowest=labelled)
        passed_over += pictures + strays
    else:
        stems = {path.with_suffix("") for path in pictures}
        masks = {
            path
            for path in pictures
            if _MASK_FOLDERS.intersection(map(key, path.parts[:-1]))
            or ((marked := _MASK_ENDING.fullmatch(path.stem)) and path.with_name(marked[1]) in stems)
        }
        found = {path: (Scan(image=root / path),) for path in pictures if path not in masks}
        passed_over += [*masks, *volumes]
    if not found:
        raise InputError("The folder holds no images or volumes. Check the path.")
    tops = {path.parts[0] for path in found if len(path.parts) > 1}
    if labelled and not tops:
        raise InputError("The folder has no subfolders of images. Put each class in its own, or give a sheet.")
    divided = bool(tops) and all(key(top) in PARTS for top in tops)
    if labelled and not divided and any(key(top) in PARTS for top in tops):
        raise InputError(
            f"The subfolders {listed(sorted(tops))} mix train, val or test with other names. "
            "Keep only classes there, or only those three, or give a sheet."
        )
    cohort = Cohort()
    for path, scans in sorted(found.items()):
        name = text_of(path)
        folders = name.split("/")[:-1]
        if len(folders) > divided:
            part = PARTS[key(folders[0])] if divided else None
            cohort.cases.append(Case(name, scans, folders[divided].strip(), part=part))
        elif labelled:
            cohort.faults.append(Fault(name, root / path, "It lies outside the class folders. Move it into one."))
        else:
            cohort.cases.append(Case(name, scans))
    if passed_over:
        names = sorted(map(text_of, passed_over))
        note = f"Passed over {counted(len(names), 'item')}, as no case"
        cohort.notes.append(private_note(f"{note}: {listed(names, 5)}.", f"{note}."))
    return cohort


def _are_strays(volumes: list[Path], pictures: list[Path], labelled: bool, usable: Usable) -> bool:
    """Volumes count before the pictures beside them, unless they are few and of no use, or only the pictures are
    enough for a study."""
    if len(volumes) <= len(pictures) and (usable == "none" or (usable == "masked" and not has_mask(volumes))):
        return True
    by_class = [
        Counter(next((name for name in path.parts[:-1] if key(name) not in PARTS), "") for path in paths)
        for paths in (volumes, pictures)
    ]
    few, many = (sum(count >= 3 for name, count in counts.items() if name) for counts in by_class)
    return labelled and few < 2 <= many and by_class[0].keys() <= {"", *by_class[1]}


def text_of(path: Path) -> str:
    """A path as text that can be written, whatever bytes it has."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _walk(root: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """The pictures and DICOM files, the volumes, and the rest, relative to the root."""

    def refuse(error: OSError) -> None:
        raise InputError(f"'{error.filename}' cannot be read ({error.strerror}). Check its rights.")

    pictures, volumes, others = list[Path](), list[Path](), list[Path]()
    for place, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(place)
        inside, real = here.relative_to(root), here.resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "@eaDir"))
            and not real.is_relative_to((here / name).resolve())  # a link back up
        ]
        for name in sorted(files):
            if not name.startswith(".") and not name.lower().endswith((".bval", ".bvec")):
                picture = is_image(here / name) and not is_document(here / name)
                kind = volumes if is_volume_file(here / name) else pictures if picture else others
                kind.append(inside / name)
        if len(pictures) + len(volumes) > MAX_CASES:
            raise InputError(f"The folder has more than the limit of {MAX_CASES:,} images. Divide it.")
    return pictures, volumes, others
