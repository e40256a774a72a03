"""What the user is told about a cohort's patients and duplicates."""

import numpy as np

from secondread.cohort.case import Case
from secondread.cohort.duplicates import Pair
from secondread.cohort.patients import respelled
from secondread.errors import counted, listed, private_note


def about_patients(cases: list[Case]) -> list[str]:
    ids = [case.patient for case in cases]
    notes, unknown = [], ids.count("")
    if pairs := respelled(ids):
        note = "Ids that differ only in punctuation or leading zeros count as one patient"
        examples = "; ".join(listed(pair) for pair in pairs[:5])
        notes.append(private_note(f"{note}: {counted(len(pairs), 'pair')}, such as {examples}.", f"{note}."))
    if not unknown:
        return notes
    which = (
        "There are no patient ids"
        if unknown == len(cases)
        else f"There is no patient id for {counted(unknown, 'case')}"
    )
    return [
        *notes,
        f"{which}, so each such case counts as its own patient. If anyone has several, they can fall on both sides "
        "of a split, and that leak makes the scores too high. Give a patient column or --patient-pattern "
        "('([^/]+)/[^/]+$' takes each file's folder).",
    ]


def about_duplicates(cases: list[Case], labels: np.ndarray, duplicates: list[Pair]) -> list[str]:
    if not duplicates:
        return []

    def note(pairs: list[Pair], text: str) -> str:
        count, (first, second) = counted(len(pairs), "duplicate pair"), pairs[0]
        return private_note(
            text.format(f"{count}, such as '{cases[first].name}' and '{cases[second].name}'"), text.format(count)
        )

    notes = [note(duplicates, "Found {}. Copies count as one patient.")]
    if conflicts := [(a, b) for a, b in duplicates if labels[a] != labels[b]]:
        notes.append(note(conflicts, "The labels differ in {}. Check them."))
    return notes
