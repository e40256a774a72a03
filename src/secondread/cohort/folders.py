"""A cohort from a folder: a subfolder per class, perhaps under train, val and test."""

import os
from pathlib import Path

from secondread.cohort.case import MAX_CASES, PARTS, Case, Cohort
from secondread.cohort.columns import key
from secondread.errors import Fault, InputError, counted, listed
from secondread.imaging.files import is_image

_NOT_CASES = {"mask", "masks", "lungmask", "lungmasks", "segmentation", "segmentations"}


def cohort_from_folder(root: Path, labelled: bool) -> Cohort:
    images, passed_over = _walk(root)
    if not images:
        raise InputError("The folder holds no PNG, JPEG, TIFF, BMP or DICOM images. Check the path.")
    tops = {path.parts[0] for path in images if len(path.parts) > 1}
    if labelled and not tops:
        raise InputError("The folder has no subfolders of images. Put each class in its own, or give a sheet.")
    divided = bool(tops) and all(key(top) in PARTS for top in tops)
    if labelled and not divided and any(key(top) in PARTS for top in tops):
        raise InputError(
            f"The subfolders {listed(sorted(tops))} mix train, val or test with other names. "
            "Keep only classes there, or only those three, or give a sheet."
        )
    cohort = Cohort()
    for path in images:
        name = os.fsencode(path.as_posix()).decode(errors="backslashreplace")
        folders = name.split("/")[:-1]
        if len(folders) > divided:
            part = PARTS[key(folders[0])] if divided else None
            cohort.cases.append(Case(name, root / path, folders[divided].strip(), part=part))
        elif labelled:
            cohort.faults.append(Fault(name, root / path, "It lies outside the class folders. Move it into one."))
        else:
            cohort.cases.append(Case(name, root / path))
    if passed_over:
        cohort.notes.append(f"Passed over {counted(len(passed_over), 'item')}, as no case: {listed(passed_over, 5)}.")
    return cohort


def _walk(root: Path) -> tuple[list[Path], list[str]]:
    def refuse(error: OSError) -> None:
        raise InputError(f"'{error.filename}' cannot be read ({error.strerror}). Check its rights.")

    images, passed_over = [], []
    for place, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(place)
        inside, real = here.relative_to(root), here.resolve()
        passed_over += [f"{(inside / name).as_posix()}/" for name in folders if key(name) in _NOT_CASES]
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "@eaDir"))
            and key(name) not in _NOT_CASES
            and not real.is_relative_to((here / name).resolve())  # a link back up
        ]
        for name in files:
            if not name.startswith("."):
                if is_image(here / name):
                    images.append(inside / name)
                else:
                    passed_over.append((inside / name).as_posix())
        if len(images) > MAX_CASES:
            raise InputError(f"The folder has more than the limit of {MAX_CASES:,} images. Divide it.")
    return sorted(images), sorted(os.fsencode(name).decode(errors="backslashreplace") for name in passed_over)
