"""A cohort from a sheet's rows."""

import os
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from secondread.cohort.case import MAX_CASES, PARTS, Case, Cohort, CohortOptions, Needs, Purpose, spelling
from secondread.cohort.columns import ROLE_OF, find, find_facts, find_origin, find_roles, key, named_columns
from secondread.cohort.label_sheets import require_feature_table
from secondread.cohort.locating import Locator
from secondread.cohort.one_hot import marked_class, one_hot_columns
from secondread.cohort.patients import patient_keys
from secondread.cohort.phantoms import PHANTOM_SITE
from secondread.cohort.scans import ScanColumns
from secondread.cohort.sheet import Sheet
from secondread.cohort.table import FeatureColumns
from secondread.errors import Fault, InputError, listed, private_note
from secondread.imaging.scan import Scan
from secondread.output import from_text

_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_REMARKS = re.compile("|.*(note|comment|remark).*")
_NEEDED = ("image", "mask", "fa", "md")
_SAMPLE, _LARGE_SAMPLE = 20, 2000  # rows


def cohort_from_sheet(
    sheet: Sheet,
    folder: Path | None,
    options: CohortOptions,
    purpose: Purpose,
    features: list[str] | None,
    needs: Needs,
) -> Cohort:
    """`folder` is where the sheet lies, if it is a file. `features` names the columns that a model needs."""
    header, labelled, label = sheet.header, purpose != "predict", options.label
    if one_hot := one_hot_columns(header, label):  # the first stands for them all
        first, *rest = (header[place] for place in one_hot)
        options = options.model_copy(update={"label": first, "exclude": options.exclude + rest})
    options = options.model_copy(update=dict.fromkeys(_may_differ(header, options, purpose), ""))
    roles = find_roles(header, options, labelled, (row.cells for row in islice(sheet.rows(), _LARGE_SAMPLE)))
    facts, origin = find_facts(header, options, roles), find_origin(header, options, roles)
    excluded = {place for name in options.exclude for place in find(header, name)}
    unused = set(range(len(header))) - {*roles.values(), *excluded}
    sample = [row.cells for row in islice(sheet.rows(), _LARGE_SAMPLE if options.images else _SAMPLE)]
    locator = Locator(header, roles, unused, sample, folder, options, purpose, needs) if features is None else None
    scans = locator.columns if locator else {}
    if purpose == "train":
        _require_named(header, options, unused - {facts[name] for name in options.clinical}, bool(scans))
    needed = [place for places in scans.values() for role, place in places.items() if role in _NEEDED]
    naming = next((places.get("image", places.get("fa")) for places in scans.values()), None)
    columns = None if scans else FeatureColumns(sheet, roles, options, features)

    cohort, problems, lines = Cohort(roles=_headings(header, roles, scans)), dict[int, str](), list[int]()
    lengths: list[tuple[int, bool]] = []
    if one_hot:
        cohort.roles["label"] = label
    if locator and (ignored := listed(locator.ignored)):
        cohort.notes.append(f"The volumes in {ignored} are not used. Head a column image_<modality> to use it.")
    for line, cells, written in sheet.rows():
        if len(cohort.cases) == MAX_CASES:
            raise InputError(f"The sheet has more than the limit of {MAX_CASES:,} rows. Divide it.")
        if _is_a_summary(cells, roles):
            cohort.notes.append(f"Row {line} is a total or a mean, not a case, and is left out.")
            continue
        cell = {role: from_text(cells[place].strip()) for role, place in roles.items()}
        part, region = PARTS.get(key(cell.get("split", ""))), spelling(cell.get("mask_label", ""))
        located, patient, unfound = tuple[Scan, ...](), cell.get("patient", ""), ""
        try:
            if locator:
                located, patient = locator.scans(cells, patient, int(region) if region.isdecimal() else None)
            if one_hot:
                cell["label"] = marked_class(header, one_hot, cells, labelled)
        except InputError as error:
            unfound = str(error)
        if any(map(str.strip, cells[len(header) :])):
            problem = "It has more cells than the header. Put quotation marks round a cell that holds the separator."
        elif empty := [header[place] for place in needed if not cells[place].strip()]:
            problem = f"Its {empty[0]} cell is empty. Give the file's path."
        elif unfound:
            problem = unfound
        elif labelled and not cell["label"]:
            problem = "Its label is empty. Give its class."
        elif purpose == "train" and "split" in cell and part is None:
            problem = f"Its split is '{cell['split']}'. Use train, val or test, or --exclude {header[roles['split']]}."
        elif scans and region and not region.isdecimal():
            problem = f"Its Label is '{region}'. Give the whole number that marks the region in its mask."
        else:
            problem = ""
        if problem:
            problems[len(lines)] = f"Patient {cell['patient']}. {problem}" if cell.get("patient") else problem
        if columns:
            columns.add(cells)
        lines.append(line)
        lengths.append((written, not cells[len(header) - 1].strip()))
        name = (
            cell.get("case") or (naming is not None and cells[naming].strip().replace("\\", "/")) or f"row {len(lines)}"
        )
        known = ({what: from_text(cells[i].strip()) for what, i in places.items()} for places in (facts, origin))
        cohort.cases.append(Case(name, located, cell.get("label", ""), patient, part, *known))
        cohort.phantom |= cell.get("site") == PHANTOM_SITE
    if not lines:
        raise InputError("The sheet has a header but no cases. Give one row per case.")

    if columns:
        cohort.feature_names, cohort.table, bad_values, notes = columns.finish(lines)
        cohort.notes += notes
        problems = bad_values | problems
        if labelled and features is None:
            meant = {*excluded, *facts.values(), *(roles.get(role) for role in ("label", "split", "site"))}
            features_found = set(cohort.feature_names)
            others = {
                heading: [cells[place].strip() for cells in sample]
                for place, heading in enumerate(header)
                if place not in meant and heading not in features_found
            }
            chosen = bool(options.clinical or options.include)
            patient = cohort.roles.get("patient", "")
            require_feature_table(cohort.feature_names, cohort.table, others, patient, folder, chosen)
    elif locator and locator.images:
        locator.images.conclude(cohort, header)
        cohort.series_chosen = True
    elif not any(case.file and os.path.exists(case.file) for case in cohort.cases):
        raise InputError(
            f"None of the files in column '{header[naming or 0]}' exists, such as '{cohort.cases[0].file}'. "
            "Paths are absolute or relative to the sheet. Give the folder to look them up in with --images, name "
            "another column with --image, or, if this is a feature table, leave that one out with --exclude."
        )
    if locator and (moved_from := locator.files.moved_from):
        note = "is not on this machine, so its files are taken from beside the sheet."
        cohort.notes.append(private_note(f"'{moved_from}' {note}", f"The folder that the sheet names {note}"))
    if "case" in roles and "patient" not in roles and not options.patient_pattern:
        cohort.named_by_id = True
        _repeated_names_as_patients(cohort, header[roles["case"]])
    used = {*roles.values(), *facts.values(), *needed}
    used |= {place for name in cohort.feature_names[-1:] for place in find(header, name)}
    problems |= _short_rows(header, lengths, max(used, default=0))
    cohort.faults = [
        Fault(cohort.cases[i].name, cohort.cases[i].file, f"Sheet row {lines[i]}. {problems[i]}")
        for i in sorted(problems)
    ]
    cohort.keep([i for i in range(len(lines)) if i not in problems])
    return cohort


def _may_differ(header: list[str], options: CohortOptions, purpose: Purpose) -> list[str]:
    """Returns the roles to find by their headings, although a study has named their columns in its own sheet.

    New cases need no label, site or split, and a test sheet may use another of a role's usual headings.
    """
    absent = {
        role: name for role, name in named_columns(options).items() if purpose != "train" and not find(header, name)
    }
    return [
        role
        for role, name in absent.items()
        if role in ("site", "split") or (ROLE_OF.get(key(name)) == role if purpose == "test" else role == "label")
    ]


def _require_named(header: list[str], options: CohortOptions, free: set[int], of_images: bool) -> None:
    """Refuses an --exclude or --include that would have no effect. `free` are the columns with no other use."""
    for option, names in (("exclude", options.exclude), ("include", options.include)):
        if absent := [name for name in names if not find(header, name)]:
            raise InputError(f"--{option} names {listed(absent)}, which the sheet lacks. It has {listed(header, 20)}.")
    if options.include and of_images:
        raise InputError("--include is for a feature table. Name the columns to use beside images with --clinical.")
    if taken := [name for name in options.include if not free.issuperset(find(header, name))]:
        raise InputError(
            f"--include names {listed(taken)}, which has a role or is named by another option. Leave it out."
        )


def _headings(header: list[str], roles: dict[str, int], scans: ScanColumns) -> dict[str, str]:
    """Returns the heading of each role's column. A role of a named modality is, for example, `image_flair`."""
    files = {
        f"{role}_{name}".rstrip("_"): place
        for name, places in scans.items()
        for role, place in places.items()
        if " " not in role
    }
    others = {role: place for role, place in roles.items() if role not in ("image", "mask")}
    return {role: header[place] for role, place in (files | others).items()}


def _short_rows(header: list[str], lengths: list[tuple[int, bool]], last_used: int) -> dict[int, str]:
    """Finds the rows that lost a cell, so that their later cells may stand under the wrong headings.

    `lengths` gives each row's number of cells, and whether the one under the last heading is empty. A row may leave
    off unused columns that most rows leave off, and empty remarks at its end if no row writes those.
    """
    counts = Counter(length for length, _ in lengths)
    usual, problems = max(counts, key=lambda length: (counts[length], length)), {}
    trims = not any(ends_empty for length, ends_empty in lengths if length >= len(header))
    for row, (length, ends_empty) in enumerate(lengths):
        only_remarks = all(_REMARKS.fullmatch(key(heading)) for heading in header[min(length, len(header) - 1) :])
        if length <= last_used or (length < usual and ends_empty and not (only_remarks and trims)):
            problems[row] = (
                f"It has {length} cells and not {max(usual, len(header))}, so some may be in the wrong columns. "
                "Put the missing cell back, empty if its value is unknown."
            )
    return problems


def _is_a_summary(cells: list[str], roles: dict[str, int]) -> bool:
    """Such a word marks a summary in place of a name or beside no label. Elsewhere it may be a value."""
    first = next(place for place, cell in enumerate(cells) if cell.strip())
    names = [roles.get(role) for role in ("case", "patient", "image")]
    return key(cells[first]) in _SUMMARIES and (
        first in names or ("label" in roles and not cells[roles["label"]].strip())
    )


def _repeated_names_as_patients(cohort: Cohort, column: str) -> None:
    if len(set(patient_keys([case.name for case in cohort.cases]))) < len(cohort.cases):
        cohort.roles["patient"] = column
        cohort.cases = [replace(case, patient=case.patient or case.name) for case in cohort.cases]
        cohort.notes.append(f"Values repeat in the column '{column}', so it is taken as the patient id.")
