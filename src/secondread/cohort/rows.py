"""A cohort from a sheet's rows."""

import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from secondread.cohort.case import MAX_CASES, PARTS, Case, Cohort, CohortOptions, Purpose, spelling
from secondread.cohort.columns import find, find_facts, find_origin, find_roles, key
from secondread.cohort.phantoms import PHANTOM_SITE
from secondread.cohort.scans import Files, scan_columns
from secondread.cohort.sheet import Sheet
from secondread.cohort.table import FeatureColumns
from secondread.errors import Fault, InputError, listed
from secondread.imaging.scan import Scan
from secondread.output import from_text

_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}


def cohort_from_sheet(
    sheet: Sheet, folder: Path, options: CohortOptions, purpose: Purpose, features: list[str] | None
) -> Cohort:
    """`features` names the columns that a model needs from a table."""
    header, labelled, files = sheet.header, purpose != "predict", Files(folder)
    roles = find_roles(header, options, labelled)
    facts, origin = find_facts(header, options, roles), find_origin(header, options, roles)
    if purpose == "train" and (absent := [name for name in options.exclude if not find(header, name)]):
        raise InputError(f"--exclude names {listed(absent)}, which the sheet lacks. It has {listed(header, 20)}.")
    unused = set(range(len(header))) - {*roles.values(), *(i for name in options.exclude for i in find(header, name))}
    sample = [cells for _, cells in islice(sheet.rows(), 20)]
    scans, ignored = ({}, []) if features else scan_columns(header, roles, unused, sample, files, options)
    needed = [place for places in scans.values() for role, place in places.items() if role not in ("bval", "bvec")]
    naming = next((places.get("image", places.get("fa")) for places in scans.values()), None)
    columns = None if scans else FeatureColumns(sheet, roles, options, features)

    cohort, problems, lines = Cohort(), dict[int, str](), list[int]()
    if ignored:
        cohort.notes.append(f"The volumes in {listed(ignored)} are not used. Head a column image_<modality> to use it.")
    for line, cells in sheet.rows():
        if len(cohort.cases) == MAX_CASES:
            raise InputError(f"The sheet has more than the limit of {MAX_CASES:,} rows. Divide it.")
        if _is_a_summary(cells, roles):
            cohort.notes.append(f"Row {line} is a total or a mean, not a case, and is left out.")
            continue
        cell = {role: from_text(cells[place].strip()) for role, place in roles.items()}
        part = PARTS.get(key(cell.get("split", "")))
        if any(map(str.strip, cells[len(header) :])):
            problem = "It has more cells than the header. Put quotation marks round a cell that holds the separator."
        elif empty := [header[place] for place in needed if not cells[place].strip()]:
            problem = f"Its {empty[0]} cell is empty. Give the file's path."
        elif labelled and not cell["label"]:
            problem = "Its label is empty. Give its class."
        elif purpose == "train" and "split" in cell and part is None:
            problem = f"Its split is '{cell['split']}'. Use train, val or test, or --exclude {header[roles['split']]}."
        else:
            problem = ""
        if problem:
            problems[len(lines)] = f"Patient {cell['patient']}. {problem}" if cell.get("patient") else problem
        if columns:
            columns.add(cells)
        lines.append(line)
        name = (
            cell.get("case") or (naming is not None and cells[naming].strip().replace("\\", "/")) or f"row {len(lines)}"
        )
        located = tuple(
            Scan(modality, **{role: files.locate(cells[i].strip()) for role, i in places.items() if cells[i].strip()})
            for modality, places in scans.items()
        )
        known = ({what: from_text(cells[i].strip()) for what, i in places.items()} for places in (facts, origin))
        cohort.cases.append(Case(name, located, cell.get("label", ""), cell.get("patient", ""), part, *known))
        cohort.phantom |= cell.get("site") == PHANTOM_SITE
    if not lines:
        raise InputError("The sheet has a header but no cases. Give one row per case.")

    if columns:
        cohort.feature_names, cohort.table, bad_values, notes = columns.finish(lines)
        cohort.notes += notes
        problems = bad_values | problems
    elif not any(case.file and os.path.exists(case.file) for case in cohort.cases):
        raise InputError(
            f"None of the files in column '{header[naming or 0]}' exists, such as '{cohort.cases[0].file}'. "
            "Paths are absolute or relative to the sheet. Name another column with --image, or, if this is a "
            "feature table, leave that one out with --exclude."
        )
    if files.moved_from:
        cohort.notes.append(
            f"'{files.moved_from}' is not on this machine, so its files are taken from beside the sheet."
        )
    if "case" in roles and "patient" not in roles and not options.patient_pattern:
        cohort.named_by_id = True
        _repeated_names_as_patients(cohort, header[roles["case"]])
    cohort.faults = [
        Fault(cohort.cases[i].name, cohort.cases[i].file, f"Sheet row {lines[i]}. {problems[i]}")
        for i in sorted(problems)
    ]
    cohort.keep([i for i in range(len(lines)) if i not in problems])
    return cohort


def _is_a_summary(cells: list[str], roles: dict[str, int]) -> bool:
    """Such a word marks a summary in place of a name or beside no label. Elsewhere it may be a value."""
    first = next(place for place, cell in enumerate(cells) if cell.strip())
    names = [roles.get(role) for role in ("case", "patient", "image")]
    return key(cells[first]) in _SUMMARIES and (
        first in names or ("label" in roles and not cells[roles["label"]].strip())
    )


def _repeated_names_as_patients(cohort: Cohort, column: str) -> None:
    if max(Counter(spelling(case.name) for case in cohort.cases).values()) > 1:
        cohort.cases = [replace(case, patient=case.name) for case in cohort.cases]
        cohort.notes.append(f"Values repeat in the column '{column}', so it is taken as the patient id.")
