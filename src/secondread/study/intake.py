"""From a cohort's files to the numbers that a study works on, with every fault found on the way."""

import os
import zlib
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from secondread.cohort.case import PARTS, Case, Cohort, Usable, spelling
from secondread.cohort.classes import order_classes
from secondread.cohort.clinical import Clinical
from secondread.cohort.duplicates import Pair, duplicate_images, duplicate_rows
from secondread.cohort.patients import group_cases, zeros_apart
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.cohort.reading import Source, distinct_names, joined, read_cohort
from secondread.deep.runtime import Embedder
from secondread.deep.settings import require_extra
from secondread.errors import BadCasesError, InputError, counted, listed
from secondread.features.cache import Cache
from secondread.features.embedding import frozen, frozen_graph, names_of
from secondread.features.extraction import Extracted, extract_cohort
from secondread.features.plan import Plan
from secondread.features.sets import EMBEDDING
from secondread.imaging.likeness import Sketch
from secondread.recipes.loading import DEFAULT, load_recipe
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.planning import plan_features
from secondread.terminal import Terminal

_NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "<na>", "--", "?"}


def open_cohort(
    source: Source, recipe: str | os.PathLike[str] | Recipe | None, budget: str | None, **sections: Any
) -> tuple[Cohort, Recipe]:
    chosen = load_recipe(recipe or DEFAULT, budget, **sections)
    return read_cohort(source, chosen.cohort), chosen


def take_in(
    cohort: Cohort, test: Source | None, recipe: Recipe, jobs: int, terminal: Terminal, checking: bool = False
) -> Dataset:
    """When `checking`, no features are computed and the order of the classes may stay open."""
    options = recipe.cohort
    gaps = _NO_LABEL - set(map(spelling, options.classes))
    problem = "Its label is '{}', which usually means none. Give its class or, if that is one, name it in --classes."
    cohort.reject(lambda case: spelling(case.label) in gaps and problem.format(case.label))
    if not cohort.cases:
        raise BadCasesError(cohort.faults, skippable=False)
    needs_order = recipe.decision.cascade and not checking
    classes, choice = order_classes(
        [case.label for case in cohort.cases], options.classes, needs_order, bool(recipe.certainty.sensitivity)
    )
    if test is not None:
        usable: Usable = "any" if cohort.holds_volumes() else "none"
        cohort = _with_test(cohort, read_cohort(test, options, "test", cohort.feature_names or None, usable))
    code = {spelling(name): label for label, name in enumerate(classes)}
    problem = "Its label '{}' is not one of the classes {}. Correct it, or name every class in --classes."
    cohort.reject(lambda case: spelling(case.label) not in code and problem.format(case.label, listed(classes)))

    if not cohort.cases:
        raise BadCasesError(cohort.faults, skippable=False)
    clinical = Clinical.of(cohort.cases, options.clinical)
    clinical.screen(cohort)
    recipe, reasons = plan_features(recipe, cohort, networks=not checking)
    volumes = cohort.table is None and recipe.features.of_volumes(cohort.holds_volumes())
    embedder = ready_network(recipe) if cohort.table is None else None
    if cohort.table is None:
        given = {case.patient for case in cohort.cases}
        if volumes and recipe.augmentation.copies:
            raise InputError("Volumes are not augmented. Use the anosmia recipe, or remove [augmentation].")
        if recipe.features.diagnostics:
            raise InputError("features.diagnostics is for `extract`: a model would learn from them. Remove it.")
        steps = (recipe.image, recipe.augmentation, recipe.validation.seed)
        plan = Plan(recipe.features, volumes, *steps, "study", checking, recipe.network, embedder)
        found = extract_cohort(cohort, plan, Cache(), jobs, terminal)
        cohort.settle_faults(options.skip_bad)
        _forget_placeholder(cohort, given)
        terminal.say("Looking for duplicates ...")
        duplicates = _duplicates(found.sketches, jobs)
        if found.pictures:
            found.names = names_of(found.names, recipe.network.width(len(classes)))
            found.table = np.zeros((1, len(cohort.cases), len(found.names)), np.float32)
    else:
        if "head" in recipe.decision.voters:
            raise InputError(f"The recipe '{recipe.name}' needs images, and the cohort is a table. Choose another.")
        cohort.settle_faults(options.skip_bad)
        found, duplicates = Extracted(cohort.table[None], cohort.feature_names), duplicate_rows(cohort.table)

    cases = distinct_names(cohort.cases)
    labels = np.array([code[spelling(case.label)] for case in cases])
    notes = [PHANTOM_NOTE] * cohort.phantom + [choice] * bool(choice) + cohort.notes
    notes += _about_patients(cases) + _about_duplicates(cases, labels, duplicates)
    return Dataset(
        cases,
        classes,
        labels,
        group_cases(cases, duplicates),
        clinical.beside(found.table, cases),
        recipe.features if cohort.table is None else None,
        found.names + clinical.names(),
        [scan.modality for scan in cases[0].scans] if volumes else [],
        duplicates,
        cohort.faults,
        notes,
        cohort.phantom,
        found.overlays,
        clinical,
        found.clues,
        reasons,
        embedder,
        found.pictures,
    )


def _duplicates(sketches: list[Sketch], jobs: int) -> list[Pair]:
    """Cached, so that `run` does not repeat the search of `check`."""
    key = ("duplicates", *((one.digest.tobytes(), zlib.crc32(one.grey.tobytes())) for one in sketches))
    (pairs,) = Cache().fetch(key, lambda: [np.array(duplicate_images(sketches, jobs), int)])
    return [(first, second) for first, second in pairs.tolist()]


def ready_network(recipe: Recipe) -> Embedder | None:
    """A frozen network, if the recipe has one. Whatever would stop fine-tuning also shows here, before the reading."""
    if EMBEDDING not in recipe.features.sets:
        return None
    if not recipe.fine_tunes():
        return frozen(recipe.network)
    require_extra()
    from secondread.deep.stepping import choose_device

    choose_device(recipe.network.device)
    frozen_graph(recipe.network.model_copy(update={"epochs": 0}))
    return None


def _with_test(cohort: Cohort, test: Cohort) -> Cohort:
    if any(case.part == "test" for case in cohort.cases):
        raise InputError(
            "The cohort has test cases of its own, and --test gives others. "
            "Drop --test, or else --exclude a sheet's split column, or give a folder's train subfolder."
        )
    if (cohort.table is None) != (test.table is None):
        raise InputError("One of the cohort and --test holds images and the other features. Give two of a kind.")
    ours, theirs = ([c.patient or c.name * one.named_by_id for c in one.cases] for one in (cohort, test))
    if pair := zeros_apart(ours, theirs):
        raise InputError(
            f"The ids {listed(pair)}, of the cohort and of --test, differ only in leading zeros. If they are one "
            "patient, keep them on one side; if not, give them different ids."
        )
    # An id that both sheets have is taken for one patient.
    shared = {spelling(case.name) for case in cohort.cases} & {spelling(case.name) for case in test.cases}
    for one, part in ((cohort, PARTS["train"]), (test, PARTS["test"])):
        ids = shared if one.named_by_id else set()
        one.cases = [replace(c, part=part, patient=c.name if spelling(c.name) in ids else c.patient) for c in one.cases]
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
    ids = [case.patient for case in cases]
    notes, unknown = [], ids.count("")
    if pair := zeros_apart(ids, ids):
        notes.append(
            f"Ids that differ only in leading zeros, such as {listed(pair)}, count as different patients. "
            "If a spreadsheet dropped the zeros, put them back."
        )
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
