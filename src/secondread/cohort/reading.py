"""The one way in for cohorts, and for the inputs of `extract` and `predict`."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from secondread.cohort.case import Case, Cohort, CohortOptions, Needs, Purpose
from secondread.cohort.choosing import narrow_to_series
from secondread.cohort.clinical import about_gaps
from secondread.cohort.columns import named_columns
from secondread.cohort.folders import cohort_from_folder
from secondread.cohort.rows import cohort_from_sheet
from secondread.cohort.sheet import SUFFIXES, from_frame, read_sheets
from secondread.errors import InputError, counted, listed, private_note
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import is_volume_file
from secondread.text import text_of

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
_ANYTHING = Needs()


def read_cohort(
    source: Source,
    options: CohortOptions,
    purpose: Purpose = "train",
    features: list[str] | None = None,
    needs: Needs = _ANYTHING,
) -> Cohort:
    """Reads a folder, a sheet or a data frame; for prediction, a single image too."""
    named = [*named_columns(options).values(), *options.clinical, *options.subgroups]
    named += options.label.split(",") * ("," in options.label)
    stored = purpose != "predict"
    if isinstance(source, pd.DataFrame):
        cohort = cohort_from_sheet(from_frame(source, named), None, options, purpose, features, needs)
    else:
        path = Path(source)
        try:
            if options.images and purpose != "test" and path.exists() and not _is_sheet(path):
                raise InputError("--images goes with a sheet, and this is none. Drop it, or give the sheet.")
            if path.is_dir():
                cohort = cohort_from_folder(path, purpose != "predict", needs.usable, options.series, stored)
            elif _is_sheet(path):
                cohort = _from_file(path, named, options, purpose, features, needs)
            elif purpose == "predict":
                cohort = Cohort([Case(text_of(path), (Scan(image=path),))])
            elif path.exists():
                raise InputError(
                    "This is no cohort. Give a folder with a subfolder per class, or a CSV, TSV or XLSX sheet."
                )
            else:
                raise InputError("There is no such file or folder. Correct the path.")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if options.series and not cohort.series_chosen:
        narrow_to_series(cohort, options.series, stored)
    if purpose == "train":
        cohort.require_series_chosen(options.series)
    if (wanted := options.clinical + options.subgroups) and any(not case.facts for case in cohort.cases):
        raise InputError(f"The columns {listed(wanted)} are needed. Give a sheet that has them beside each image.")
    if options.patient_pattern:
        _patients_from_names(cohort, re.compile(options.patient_pattern))
    cohort.notes += about_gaps(cohort.cases, wanted)
    return cohort


def _from_file(
    path: Path, named: list[str], options: CohortOptions, purpose: Purpose, features: list[str] | None, needs: Needs
) -> Cohort:
    """Reads the cases of every worksheet for prediction. A study takes one, as several may be parts or versions."""
    sheets, others = read_sheets(path, named)
    if len(sheets) > 1 and purpose != "predict":
        raise InputError(
            f"The worksheets {listed([sheet.worksheet for sheet in sheets])} could each be the cohort, or a part of "
            "it. Join them into one, or save the right one on its own."
        )
    cohorts = []
    for sheet in sheets:
        where = f"Worksheet '{sheet.worksheet}'. " if len(sheets) > 1 else ""
        try:
            cohorts.append(cohort := cohort_from_sheet(sheet, path.parent, options, purpose, features, needs))
        except InputError as error:
            raise InputError(f"{where}{error}") from None
        cohort.faults = [replace(fault, problem=where + fault.problem) for fault in cohort.faults]
    if len({one.table is None for one in cohorts}) > 1 or any(
        one.feature_names != cohort.feature_names for one in cohorts
    ):
        raise InputError("Its worksheets have different columns. Save the right one on its own.")
    cohort = joined(cohorts) if len(cohorts) > 1 else cohort
    if others:
        note = f"Passed over {counted(len(others), 'worksheet')} without cases"
        cohort.notes.append(private_note(f"{note}: {listed(others)}.", f"{note}."))
    return cohort


def read_inputs(
    sources: Source | Sequence[Source],
    options: CohortOptions,
    features: list[str] | None = None,
    mask: str | os.PathLike[str] | None = None,
    needs: Needs = _ANYTHING,
) -> Cohort:
    """Images, folders and sheets of images as one cohort; or, given a model's `features`, tables.

    With a `mask`, each input is one volume, which may be a folder of slices.
    """
    if mask is not None:
        paths = paths_of(sources)
        if features is not None or not paths or any(_is_sheet(path) for path in paths):
            raise InputError("--mask goes with a volume. For a sheet, give each case's mask in a mask column.")
        if options.clinical:
            raise InputError(f"The model needs {listed(options.clinical)}. Give a sheet with these, image and mask.")
        cases = [Case(text_of(path), (Scan(image=path, mask=Path(mask)),)) for path in paths]
        cohort = Cohort(cases, notes=["One mask is laid on all the volumes."] * (len(paths) > 1))
        if options.images:
            raise InputError("--images goes with a sheet, and --mask with a volume. Drop one of them.")
        if options.series:
            narrow_to_series(cohort, options.series, stored=False)
        return cohort
    cohorts = [read_cohort(source, options, "predict", features, needs) for source in as_list(sources)]
    if not cohorts:
        raise InputError("There is no input. Give an image, a folder or a sheet.")
    if features is None and any(cohort.table is not None for cohort in cohorts):
        raise InputError(
            "Images are needed here, and the sheet has no image column. Name it with --image, or give "
            "their folder with --images."
        )
    if features is not None and any(cohort.table is None for cohort in cohorts):
        raise InputError(
            "This model was trained on a feature table, not on images. Give it a sheet with the same columns."
        )
    return joined(cohorts)


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not is_volume_file(path) and path.is_file()


def as_list(sources: Source | Sequence[Source]) -> list[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)


def paths_of(sources: Source | Sequence[Source]) -> list[Path]:
    return [Path(source) for source in as_list(sources) if not isinstance(source, pd.DataFrame)]


def joined(cohorts: list[Cohort]) -> Cohort:
    tables = [cohort.table for cohort in cohorts if cohort.table is not None]
    return Cohort(
        [case for cohort in cohorts for case in cohort.cases],
        [fault for cohort in cohorts for fault in cohort.faults],
        list(dict.fromkeys(note for cohort in cohorts for note in cohort.notes)),
        np.vstack(tables) if tables else None,
        cohorts[0].feature_names,
        any(cohort.phantom for cohort in cohorts),
        roles=cohorts[0].roles,
        stray_masks=[name for cohort in cohorts for name in cohort.stray_masks],
        series_chosen=any(cohort.series_chosen for cohort in cohorts),
    )


def distinct_names(cases: list[Case]) -> list[Case]:
    """Numbers the second and later cases of one name, among the test cases and among the rest."""
    taken, counts, result = {case.name for case in cases}, Counter[tuple[bool, str]](), []
    for case in cases:
        place, name = (case.part == "test", case.name), case.name
        counts[place] += 1
        while counts[place] > 1 and (name := f"{case.name} #{counts[place]}") in taken:
            counts[place] += 1
        taken.add(name)
        result.append(replace(case, name=name))
    return result


def _patients_from_names(cohort: Cohort, pattern: re.Pattern[str]) -> None:
    """The pattern's first group, or all that it matches, for cases that have no patient yet."""

    def found(case: Case) -> str:
        path = case.file and (case.file if "/" in pattern.pattern else Path(case.file.name))
        match = pattern.search(text_of(path) if path else case.name)
        return (match and match[min(1, pattern.groups)]) or ""

    cohort.cases = [replace(case, patient=case.patient or found(case)) for case in cohort.cases]
    problem = f"--patient-pattern '{pattern.pattern}' finds no id in its name. Correct the pattern or the name."
    cohort.reject(lambda case: not case.patient and problem)
