"""What a cohort holds, for the terminal and the results."""

from typing import Any

import numpy as np

from secondread.errors import counted
from secondread.evaluation.splits import patients_per_class
from secondread.study.dataset import Dataset
from secondread.terminal import Terminal


def describe_cohort(data: Dataset) -> dict[str, Any]:
    cases = np.bincount(data.labels, minlength=len(data.classes))
    patients = patients_per_class(data.labels, data.patients, len(data.classes))
    return {
        "cases": len(data.cases),
        "patients": len(np.unique(data.patients)),
        "features": len(data.feature_names),
        "feature_set": data.features and data.features.set,
        "modalities": data.modalities,
        "masked": any(scan.mask for case in data.cases for scan in case.scans),
        "phantom": data.phantom,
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
    terminal.say(f"{counted(summary['cases'], 'case')} of {counted(summary['patients'], 'patient')}")
    for name, counts in summary["classes"].items():
        terminal.say(f"  {name}: {counted(counts['cases'], 'case')} of {counted(counts['patients'], 'patient')}")
    terminal.notes(data.notes, data.skipped)
