"""From a cohort's files to the numbers that a study works on, with every fault found on the way."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from secondread.cohort.case import Case, Cohort, spelling
from secondread.cohort.classes import order_classes
from secondread.cohort.duplicates import Pair, duplicate_images, duplicate_rows
from secondread.cohort.patients import group_cases
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.cohort.reading import Source, distinct_names, joined, read_cohort
from secondread.errors import BadCasesError, Fault, InputError, counted, listed
from secondread.features.cache import Cache
from secondread.features.extraction import Extraction, extract_cohort
from secondread.features.sets import FEATURE_SETS
from secondread.recipes.schema import Recipe
from secondread.terminal import Terminal


@dataclass(frozen=True)
class Dataset:
    cases: list[Case]
    classes: list[str]
    labels: np.ndarray
    patients: np.ndarray
    """A code for each case. Copies of one image count as one patient."""
    table: np.ndarray
    """[version, case, feature]. Version 0 is the case itself, and the rest are its augmented copies."""
    feature_set: str | None
    feature_names: list[str]
    duplicates: list[Pair]
    skipped: list[Fault]
    notes: list[str]
    phantom: bool

    def digest(self) -> bytes:
        content = hashlib.sha256(repr([(c.name, c.patient, c.part) for c in self.cases] + self.feature_names).encode())
        for array in (self.labels, self.patients, self.table[0]):
            content.update(array.data)
        return content.digest()


def take_in(
    source: Source, test: Source | None, recipe: Recipe, jobs: int, terminal: Terminal, checking: bool = False
) -> Dataset:
    """When `checking`, no features are computed and the order of the classes may stay open."""
    options = recipe.cohort
    cohort = read_cohort(source, options)
    if not cohort.cases:
        raise BadCasesError(cohort.faults, skippable=False)
    needs_order = recipe.decision.cascade and not checking
    classes, choice = order_classes([case.label for case in cohort.cases], options.classes, needs_order)
    if test is not None:
        cohort = _with_test(cohort, read_cohort(test, options, "test", cohort.feature_names or None))
    code = {spelling(name): label for label, name in enumerate(classes)}
    problem = "Its label '{}' is not one of the classes {}. Correct it, or name every class in --classes."
    cohort.reject(lambda case: spelling(case.label) not in code and problem.format(case.label, listed(classes)))

    if cohort.table is None:
        feature_set: str | None = recipe.features.set
        names = FEATURE_SETS[recipe.features.set].names
        given = {case.patient for case in cohort.cases}
        extraction = Extraction(
            None if checking else feature_set, recipe.image, recipe.augmentation, recipe.validation.seed, True
        )
        table, sketches = extract_cohort(cohort, extraction, Cache(), jobs, terminal)
        cohort.settle_faults(options.skip_bad)
        _forget_placeholder(cohort, given)
        terminal.say("Looking for duplicates ...")
        duplicates = duplicate_images(sketches, jobs)
    else:
        cohort.settle_faults(options.skip_bad)
        feature_set, names, table = None, cohort.feature_names, cohort.table[None]
        duplicates = duplicate_rows(cohort.table)

    cases = distinct_names(cohort.cases)
    labels = np.array([code[spelling(case.label)] for case in cases])
    notes = [PHANTOM_NOTE] * cohort.phantom + [choice] * bool(choice) + cohort.notes
    notes += _about_patients(cases) + _about_duplicates(cases, labels, duplicates)
    patients = group_cases(cases, duplicates)
    return Dataset(
        cases, classes, labels, patients, table, feature_set, names, duplicates, cohort.faults, notes, cohort.phantom
    )


def _with_test(cohort: Cohort, test: Cohort) -> Cohort:
    if any(case.part == "test" for case in cohort.cases):
        raise InputError(
            "The cohort has test cases of its own, and --test gives others. "
            "Drop --test, or train on them all by passing --exclude with the split column's name."
        )
    if (cohort.table is None) != (test.table is None):
        raise InputError("One of the cohort and --test holds images and the other features. Give two of a kind.")
    cohort.cases = [replace(case, part="train") for case in cohort.cases]
    test.cases = [replace(case, part="test") for case in test.cases]
    return joined([cohort, test])


def _forget_placeholder(cohort: Cohort, given: set[str]) -> None:
    """Anonymisers often write one id into every DICOM file."""
    patient, count = Counter(case.patient for case in cohort.cases).most_common(1)[0]
    labels = {spelling(case.label) for case in cohort.cases if case.patient == patient}
    if patient and patient not in given and count > len(cohort.cases) / 2 and len(labels) > 1:
        cohort.cases = [replace(case, patient="") if case.patient == patient else case for case in cohort.cases]
        cohort.notes.append(
            f"{count:,} DICOM files of several classes share one patient id, so it is taken as a placeholder."
        )


def _about_patients(cases: list[Case]) -> list[str]:
    unknown = sum(not case.patient for case in cases)
    if not unknown:
        return []
    which = (
        "There are no patient ids"
        if unknown == len(cases)
        else f"There is no patient id for {counted(unknown, 'case')}"
    )
    return [
        f"{which}, so each such case counts as its own patient. If anyone has several, they can fall on both sides "
        "of a split, and that leak makes the scores too high. Give a patient column or --patient-pattern."
    ]


def _about_duplicates(cases: list[Case], labels: np.ndarray, duplicates: list[Pair]) -> list[str]:
    if not duplicates:
        return []

    def example(pairs: list[Pair]) -> str:
        return f"such as '{cases[pairs[0][0]].name}' and '{cases[pairs[0][1]].name}'"

    notes = [f"Found {counted(len(duplicates), 'duplicate pair')}, {example(duplicates)}. Copies count as one patient."]
    if conflicts := [(a, b) for a, b in duplicates if labels[a] != labels[b]]:
        notes.append(
            f"The labels differ in {counted(len(conflicts), 'duplicate pair')}, {example(conflicts)}. Check them."
        )
    return notes
