"""From a cohort's files to the numbers that a study works on, with every fault found on the way."""

import os
import zlib
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from secondread.cohort.case import PARTS, Cohort, Needs, spelling
from secondread.cohort.classes import order_classes
from secondread.cohort.clinical import Clinical
from secondread.cohort.columns import ROLE_OPTIONS
from secondread.cohort.copied_rows import blended_rows, count_rough_blends, duplicate_rows
from secondread.cohort.duplicates import Pair, duplicate_images
from secondread.cohort.notes import about_duplicates, about_patients
from secondread.cohort.patients import group_cases, patient_keys
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.cohort.reading import Source, distinct_names, joined, read_cohort
from secondread.deep.runtime import Embedder
from secondread.deep.settings import require_extra
from secondread.errors import BadCasesError, InputError, listed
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
from secondread.study.requirements import require_order
from secondread.terminal import Terminal

_NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "<na>", "--", "?"}
_ENOUGH_TO_RECOGNISE = 8  # features


def open_cohort(
    source: Source, recipe: str | os.PathLike[str] | Recipe | None, budget: str | None, **sections: Any
) -> tuple[Cohort, Recipe]:
    chosen = load_recipe(recipe or DEFAULT, budget, **sections)
    return read_cohort(source, chosen.cohort, needs=Needs(region=chosen.features.mask_name)), chosen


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
    order = order_classes([case.label for case in cohort.cases], options.classes)
    if not checking:
        require_order(order, recipe)
    classes, settled = order.names, _settled_columns(cohort)
    # An order that means nothing is not written down, since a later run would take it for the user's.
    settled["classes"] = classes if order.negative_known else []
    if test is not None:
        needs = Needs("any" if cohort.holds_volumes() else "none", recipe.features.mask_name)
        other = read_cohort(test, options, "test", None if cohort.table is None else cohort.feature_names, needs)
        if other.roles:  # a recipe can name only the columns that both sheets have
            settled = {key: one for key, one in settled.items() if key == "classes" or other.roles.get(key) == one}
        cohort = _with_test(cohort, other)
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
        _reject_blends(cohort, clinical)
        cohort.settle_faults(options.skip_bad)
        found = Extracted(cohort.table[None], cohort.feature_names)
        duplicates = duplicate_rows(_measurements(cohort, clinical))
    if twice := sorted({*found.names} & {*clinical.names()}):
        raise InputError(f"The table has the column {listed(twice)}, which is also what --clinical makes. Rename it.")

    cases = distinct_names(cohort.cases)
    labels = np.array([code[spelling(case.label)] for case in cases])
    notes = [PHANTOM_NOTE] * cohort.phantom + [order.note] * bool(order.note) + cohort.notes
    notes += about_patients(cases) + about_duplicates(cases, labels, duplicates)
    return Dataset(
        cases,
        order,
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
        cohort.roles,
        settled,
        reasons,
        embedder,
        found.pictures,
    )


def _settled_columns(cohort: Cohort) -> dict[str, Any]:
    """Returns the roles as a recipe names them. Naming an image or a mask would drop a case's other modalities."""
    one_scan = all(len(case.scans) == 1 and not case.scans[0].modality for case in cohort.cases)
    roles = [role for role in ROLE_OPTIONS if role in cohort.roles and (one_scan or role not in ("image", "mask"))]
    return {role: cohort.roles[role] for role in roles if not (role == "patient" and cohort.named_by_id)}


def _measurements(cohort: Cohort, clinical: Clinical) -> np.ndarray:
    """Returns what a table's copies are recognised by: its features or, if those are few, its clinical numbers too."""
    assert cohort.table is not None
    if cohort.table.shape[1] >= _ENOUGH_TO_RECOGNISE:
        return cohort.table
    return Clinical({name: [] for name, levels in clinical.levels.items() if not levels}).beside(
        cohort.table, cohort.cases
    )


def _reject_blends(cohort: Cohort, clinical: Clinical) -> None:
    """Synthetic rows cannot be kept with their originals as copies are, since they chain a whole class together."""
    problems = {
        id(cohort.cases[row]): (
            f"Its values lie exactly between those of {listed([cohort.cases[end].name for end in ends])}, as SMOTE "
            "makes them, and that leaks. Give only real cases; the classes are weighted equally without oversampling."
        )
        for row, ends in blended_rows(_measurements(cohort, clinical)).items()
    }
    cohort.reject(lambda case: problems.get(id(case), False))
    if rough := count_rough_blends(_measurements(cohort, clinical)):
        raise InputError(
            f"At least {rough + len(problems):,} rows lie between two others, as SMOTE makes them, and that leaks. "
            "They are rounded, so not all can be told from the real ones. Give the table as it was before oversampling."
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
    # An id that both sheets have is taken for one patient, whether it names the patient or, without one, the case.
    ours, theirs = ([c.patient or c.name * one.named_by_id for c in one.cases] for one in (cohort, test))
    keys = patient_keys(ours + theirs)
    sides = keys[: len(ours)], keys[len(ours) :]
    shared = (set(sides[0]) & set(sides[1])) - {""}
    for one, part, own in zip((cohort, test), (PARTS["train"], PARTS["test"]), sides, strict=True):
        one.cases = [
            replace(case, part=part, patient=case.patient or case.name * (key in shared))
            for case, key in zip(one.cases, own, strict=True)
        ]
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
