"""A cohort from a sheet's rows."""

import os
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from secondread.cohort.case import MAX_CASES, PARTS, Case, Cohort, CohortOptions, Purpose, spelling
from secondread.cohort.columns import find, find_roles, key
from secondread.cohort.phantoms import PHANTOM_SITE
from secondread.cohort.sheet import Sheet
from secondread.cohort.table import FeatureColumns
from secondread.errors import Fault, InputError, listed
from secondread.output import from_text

_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}


def cohort_from_sheet(
    sheet: Sheet, folder: Path, options: CohortOptions, purpose: Purpose, features: list[str] | None
) -> Cohort:
    """`features` names the columns that a model needs from a table."""
    header, labelled = sheet.header, purpose != "predict"
    roles = find_roles(header, options, labelled)
    if purpose == "train" and (absent := [n for n in options.exclude if not find(header, n)]):
        raise InputError(
            f"--exclude names {listed(absent)}, which the sheet lacks. Its columns are {listed(header, 20)}."
        )
    columns = FeatureColumns(header, roles, options, features) if features or "image" not in roles else None
    cohort, files, problems, lines = Cohort(), _Files(folder), dict[int, str](), list[int]()
    for line, cells in sheet.rows():
        if len(cohort.cases) == MAX_CASES:
            raise InputError(f"The sheet has more than the limit of {MAX_CASES:,} rows. Divide it.")
        if key(next(filter(str.strip, cells))) in _SUMMARIES and not _is_a_class(cells, roles):
            cohort.notes.append(f"Row {line} is a total or a mean, not a case, and is left out.")
            continue
        cell = {role: from_text(cells[place].strip()) for role, place in roles.items()}
        image = files.locate(cell["image"]) if columns is None and cell["image"] else None
        name = cell.get("case") or (image and cell["image"].replace("\\", "/")) or f"row {len(lines) + 1}"
        part = PARTS.get(key(cell.get("split", "")))
        if any(map(str.strip, cells[len(header) :])):
            problem = "It has more cells than the header. Put quotation marks round a cell that holds the separator."
        elif columns is None and image is None:
            problem = "Its image cell is empty. Give the file's path."
        elif labelled and not cell["label"]:
            problem = "Its label is empty. Give its class."
        elif purpose == "train" and "split" in cell and part is None:
            problem = (
                f"Its split is '{cell['split']}'. Use train, val or test, or pass --exclude {header[roles['split']]}."
            )
        else:
            problem = ""
        if problem:
            problems[len(lines)] = problem
        if columns:
            columns.add(line, cells)
        lines.append(line)
        cohort.cases.append(Case(name, image, cell.get("label", ""), cell.get("patient", ""), part))
        cohort.phantom |= cell.get("site") == PHANTOM_SITE
    if not lines:
        raise InputError("The sheet has a header but no cases. Give one row per case.")
    if columns:
        cohort.feature_names, cohort.table, bad_values, notes = columns.finish()
        cohort.notes += notes
        problems = bad_values | problems
    elif not any(case.image and os.path.exists(case.image) for case in cohort.cases):
        raise InputError(
            f"None of the files in column '{header[roles['image']]}' exists, such as '{cohort.cases[0].image}'. "
            "Paths are absolute or relative to the sheet. Name another column with --image, or, if this is a "
            "feature table, leave that one out with --exclude."
        )
    elif "mask" in roles:
        cohort.notes.append(f"The column '{header[roles['mask']]}' is not used: features come from the whole image.")
    if "case" in roles and "patient" not in roles and not options.patient_pattern:
        _repeated_names_as_patients(cohort, header[roles["case"]])
    cohort.faults = [
        Fault(cohort.cases[i].name, cohort.cases[i].image, f"Sheet row {lines[i]}. {problems[i]}")
        for i in sorted(problems)
    ]
    cohort.keep([i for i in range(len(lines)) if i not in problems])
    return cohort


def _is_a_class(cells: list[str], roles: dict[str, int]) -> bool:
    """A sheet may begin with its label, and "total" or "average" may be one."""
    return "label" in roles and key(cells[roles["label"]]) in _SUMMARIES


def _repeated_names_as_patients(cohort: Cohort, column: str) -> None:
    if max(Counter(spelling(case.name) for case in cohort.cases).values()) > 1:
        cohort.cases = [replace(case, patient=case.name) for case in cohort.cases]
        cohort.notes.append(f"Values repeat in the column '{column}', so it is taken as the patient id.")


class _Files:
    """Finds a sheet's files, also where it was typed on a system with backslashes and no letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def locate(self, cell: str) -> Path:
        path = self._folder / os.path.expanduser(cell.replace("\\", "/"))
        return self._existing(path) or path

    def _existing(self, path: Path) -> Path | None:
        # Unlike Path.exists, this never raises for a name that is too long.
        if os.path.exists(path):
            return path
        parent = self._existing(path.parent) if path.parent != path and len(path.parts) < 100 else None
        if parent is None or not parent.is_dir() or not os.access(parent, os.R_OK):
            return None
        if parent not in self._listings:
            self._listings[parent] = {}
            for entry in parent.iterdir():
                self._listings[parent].setdefault(_folded(entry.name), []).append(entry.name)
        matches = self._listings[parent].get(_folded(path.name), [])
        return parent / matches[0] if len(matches) == 1 else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
