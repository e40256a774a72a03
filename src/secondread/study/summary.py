"""What a cohort holds, for the terminal and the results."""

from typing import Any

import numpy as np

from secondread.errors import counted
from secondread.evaluation.splits import patients_per_class
from secondread.study.dataset import Dataset
from secondread.study.folds import Folds
from secondread.terminal import Terminal


def describe_cohort(data: Dataset, folds: Folds | None = None) -> dict[str, Any]:
    """With a given split, `parts` counts the training and test cases apart. Its `folds` say which were left out."""
    tested = np.array([case.part == "test" for case in data.cases])
    trained = folds.repeats[0][0].train if folds and folds.given else np.flatnonzero(~tested)
    parts = {"training": trained, "test": np.flatnonzero(tested)} if tested.any() else {}
    return {
        **_counts(data, np.arange(len(data.cases))),
        "parts": {name: _counts(data, rows) for name, rows in parts.items()},
        "without_patient_id": sum(not case.patient for case in data.cases),
        "columns": data.roles,
        "features": len(data.feature_names),
        "feature_set": data.features and data.features.set,
        "modalities": data.modalities,
        "masked": any(scan.mask for case in data.cases for scan in case.scans),
        "phantom": data.phantom,
    }


def _counts(data: Dataset, rows: np.ndarray) -> dict[str, Any]:
    cases = np.bincount(data.labels[rows], minlength=len(data.classes))
    patients = patients_per_class(data.labels[rows], data.patients[rows], len(data.classes))
    return {
        "cases": len(rows),
        "patients": len(np.unique(data.patients[rows])),
        "classes": {
            name: {"cases": int(cases[label]), "patients": int(patients[label])}
            for label, name in enumerate(data.classes)
        },
    }


def list_irregularities(data: Dataset, notes: list[str]) -> dict[str, Any]:
    return {
        "notes": data.notes + notes,
        "duplicates": [[data.cases[i].name for i in pair] for pair in data.duplicates],
        "skipped": [{"case": fault.case, "problem": fault.problem} for fault in data.skipped],
    }


def tell(data: Dataset, terminal: Terminal) -> None:
    summary = describe_cohort(data)
    if data.roles:
        terminal.say("Columns: " + ", ".join(f"{role} is '{heading}'" for role, heading in data.roles.items()))
    for title, part in (summary["parts"] or {"": summary}).items():
        terminal.say(f"{title.capitalize()}: {_size(part)}".removeprefix(": "))
        for name, counts in part["classes"].items():
            terminal.say(f"  {name}: {_size(counts)}")
    terminal.notes(data.notes, data.skipped)


def _size(counts: dict[str, Any]) -> str:
    return f"{counted(counts['cases'], 'case')} of {counted(counts['patients'], 'patient')}"
