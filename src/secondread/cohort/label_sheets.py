"""Telling a sheet of labels, whose images were not found, from a table of features."""

import os
import re
from itertools import islice
from pathlib import Path

import numpy as np

from secondread.cohort.columns import is_radiomic, key, words_of
from secondread.errors import InputError, listed
from secondread.imaging.files import SUFFIXES
from secondread.imaging.volumes.files import is_volume_file

_FEWEST_MEASUREMENTS = 5
_MOST_ENTRIES = 20_000  # of the files beside the sheet that are looked at
_NAMES_IMAGES = re.compile(r"(image|img|file|dicom|dcm|photo|sopinstance|seriesinstance)(u?id|name|index|no|number)s?")
_IMAGE_ID = re.compile(r"(img|image|isic|dcm|dicom|photo|scan)[\W_]*\d", re.I)
_DEMOGRAPHIC = {"age", "sex", "gender", "male", "female", "height", "weight", "bmi"}
_OF_THE_FILE = {"width", "spacing", "rows", "columns", "pixel", "xmin", "xmax", "ymin", "ymax", "bbox"}


def require_feature_table(
    names: list[str], table: np.ndarray, others: dict[str, list[str]], patient: str, folder: Path | None, chosen: bool
) -> None:
    """Refuses a sheet that would give a model of age alone, where its user expects one of images.

    `names` and `table` are its features. `others` has some cells of each other column that is not excluded, and
    `patient` is the heading of the patient ids among them. `chosen` says that the user named features.
    """
    if _has_measurements(names, table):
        return
    stems = _image_stems(folder) if folder else set()
    for heading, cells in others.items():
        named_as_files = any(is_volume_file(Path(cell)) or Path(cell).suffix.lower() in SUFFIXES for cell in cells)
        named_as_files |= all(map(_IMAGE_ID.match, cells))
        ids = {cell.casefold() for cell in cells}
        beside = len(ids & stems) > max(2, len(ids) / 2)
        if heading != patient and (named_as_files or beside or _NAMES_IMAGES.fullmatch(key(heading))):
            raise InputError(
                f"The column '{heading}' names images, but gives no path to them, so a model would learn from "
                f"{listed(names) or 'the clinical columns'} alone. Give the images' folder with --images, or a column "
                f"of their paths with --image. To study the sheet's own columns, give --exclude '{heading}'."
            )
        if beside and not chosen:
            raise _no_images(names, "Images named after its patients lie beside it")
    if not chosen and all(_DEMOGRAPHIC.intersection(words_of(name)) for name in names):
        raise _no_images(names, "It holds no measurement")


def _no_images(names: list[str], evidence: str) -> InputError:
    return InputError(
        f"The sheet has no image column, so a model would learn from {listed(names)} alone. {evidence}. Give their "
        "folder with --images, or a column of their paths with --image. To study the sheet's own "
        "columns, name them with --clinical."
    )


def _has_measurements(names: list[str], table: np.ndarray) -> bool:
    if any(map(is_radiomic, names)):
        return True
    measured = (
        name
        for name, values in zip(names, table.T, strict=True)
        if (_DEMOGRAPHIC | _OF_THE_FILE).isdisjoint(words_of(name))
        and len(np.unique(values[:40])) > len(values[:40]) / 2
    )
    return len(list(islice(measured, _FEWEST_MEASUREMENTS))) == _FEWEST_MEASUREMENTS


def _image_stems(folder: Path) -> set[str]:
    """Returns the names, without extensions, of the images under a folder and of the folders that hold them."""
    stems: set[str] = set()
    paths = (Path(place, name) for place, folders, files in os.walk(folder) for name in folders + files)
    for path in islice(paths, _MOST_ENTRIES):
        if path.suffix.lower() in SUFFIXES or is_volume_file(path):
            stems |= {part.casefold() for part in (*path.relative_to(folder).parts[:-1], path.name.partition(".")[0])}
    return {stem for stem in stems if not stem.isdigit() or len(stem) > 3}  # any folder may hold a 1.png
