"""Which cases each model is trained on and scored on."""

from dataclasses import dataclass

import numpy as np

from secondread.cohort.patients import patient_keys
from secondread.errors import InputError, counted, listed, private_note
from secondread.evaluation.splits import Split, leave_one_patient_out, patient_folds, patients_per_class
from secondread.models.certainty import fewest_cases
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.sites import harmonised_sites, require_mixed_sites

FEWEST_TO_TRAIN = 2  # patients of each class: one to fit on and one to tune on
_FEWEST_TO_VALIDATE = 20


@dataclass(frozen=True)
class Folds:
    repeats: list[list[Split]]
    given: bool
    """Whether the user gave the one split. The model scored on it is then the one saved."""
    notes: list[str]


def cut_folds(data: Dataset, recipe: Recipe, repeat_given: bool = False) -> Folds:
    """With `repeat_given`, each repeat of a given split fits it again from another seed."""
    validation = recipe.validation
    if any(case.part == "test" for case in data.cases):
        folds = _given_split(data, validation.repeats, repeat_given)
    else:
        loso = validation.folds == "loso"
        _require_patients(
            data,
            np.arange(len(data.cases)),
            max(FEWEST_TO_TRAIN + 1, 0 if loso else int(validation.folds)),
            "leaving one patient out" if loso else f"{validation.folds} folds",
            "Use fewer folds with --folds, add patients, or leave the class out.",
        )
        rngs = [np.random.default_rng([validation.seed, repeat]) for repeat in range(validation.repeats)]
        repeats = [
            leave_one_patient_out(data.labels, data.patients, rng)
            if loso
            else patient_folds(data.labels, data.patients, int(validation.folds), rng)
            for rng in rngs
        ]
        untested = any(case.part for case in data.cases)
        folds = Folds(repeats, False, ["The split has no test cases, so all cases are cross-validated."] * untested)
    remedy = "Add patients of that class" + ("." if folds.given else ", or use more folds.")
    for splits in folds.repeats:
        for split in splits:
            _require_patients(data, split.train, FEWEST_TO_TRAIN, "a training part", remedy)
    if recipe.cohort.harmonise:
        train = folds.repeats[0][0].train if folds.given else np.arange(len(data.cases))
        require_mixed_sites(data, train)
        if left := int(np.sum(~np.isin(data.sites.codes, harmonised_sites(data, train)))):
            folds.notes.append(f"Not harmonised, as the site is new, tiny or not given: {counted(left, 'case')}.")
    folds.notes.extend(_too_few_to_promise(data, folds, recipe))
    aside = len(np.unique(data.patients[folds.repeats[0][0].train])) / validation.inner_folds
    if data.pictures and aside < _FEWEST_TO_VALIDATE:
        folds.notes.append(
            f"Only about {max(len(data.classes), round(aside))} patients of each training part choose the network's "
            "epoch and set its probabilities, so both are rough. A frozen network (--features embedding) needs fewer."
        )
    rows = len(data.table) * (len(folds.repeats[0][0].train) if folds.given else len(data.cases))
    if recipe.selection.optimizer != "none" and rows > (most := recipe.selection.max_rows):
        folds.notes.append(f"Selection samples {most:,} of the training rows (selection.max_rows).")
    if rows > (most := recipe.decision.max_basis):
        folds.notes.append(f"SVMs, ridges and k-NN sample {most:,} of the training rows (decision.max_basis).")
    return folds


def _too_few_to_promise(data: Dataset, folds: Folds, recipe: Recipe) -> list[str]:
    trained = [split.train for split in folds.repeats[0]]
    counts = np.min([patients_per_class(data.labels[rows], data.patients[rows]) for rows in trained], axis=0)
    counts, wanted, notes = counts / (recipe.validation.inner_folds if data.pictures else 1), recipe.certainty, []
    if few := [name for name, count in zip(data.classes, counts, strict=True) if count < fewest_cases(wanted.coverage)]:
        notes.append(
            f"A training part has under {fewest_cases(wanted.coverage):.0f} patients of {listed(few)} to calibrate "
            "on, so that class is never ruled out and most cases are referred. Add patients, or lower --coverage."
        )
    if (ill := counts[1:].sum()) < fewest_cases(wanted.sensitivity):
        notes.append(
            f"A training part has only about {ill:.0f} ill patients to set the operating point on. It catches them "
            f"all, which promises a sensitivity of {ill / (ill + 1):.2f} and not {wanted.sensitivity:g}."
        )
    return notes


def _given_split(data: Dataset, repeats: int, repeated: bool) -> Folds:
    tested = np.array([case.part == "test" for case in data.cases])
    keys = np.array(patient_keys([case.patient for case in data.cases]), object)
    shared = (set(keys[tested]) & set(keys[~tested])) - {""}
    if both := sorted({case.patient for case, key in zip(data.cases, keys, strict=True) if key in shared}):
        raise InputError(
            f"On both sides of the split (training and test): {counted(len(shared), 'patient')}, {listed(both, 50)}. "
            "Keep each patient on one side. If these are different people, give them ids that differ in more than "
            "punctuation or leading zeros."
        )
    leaking = ~tested & np.isin(data.patients, data.patients[tested])
    split, notes = Split(np.flatnonzero(~tested & ~leaking), np.flatnonzero(tested)), []
    left = patients_per_class(data.labels[split.train], data.patients[split.train], len(data.classes))
    if leaking.any() and left.min() < FEWEST_TO_TRAIN:
        raise InputError(
            f"Of the training cases, {leaking.sum():,} are duplicates of test cases or belong to those patients, and "
            "too few are left without them. Give test cases of other patients."
        )
    if leaking.any():
        names = [data.cases[i].name for i in np.flatnonzero(leaking)]
        note = "Left out of training, as duplicates of test cases or as other images of those patients: "
        note += counted(len(names), "case")
        notes.append(private_note(f"{note}, {listed(names)}.", f"{note}."))
    if absent := [name for label, name in enumerate(data.classes) if label not in data.labels[tested]]:
        notes.append(f"No test case is of class {listed(absent)}, so the scores that need one are not given.")
    if repeats > 1 and not repeated:
        notes.append("The given split is scored once, whatever the number of repeats.")
    return Folds([[split]] * (repeats if repeated else 1), True, notes)


def _require_patients(data: Dataset, rows: np.ndarray, fewest: int, purpose: str, remedy: str) -> None:
    counts = patients_per_class(data.labels[rows], data.patients[rows], len(data.classes))
    if counts.min() < fewest:
        short = [f"'{name}' has {count}" for name, count in zip(data.classes, counts, strict=True) if count < fewest]
        merged = " (copies count as one patient)" if data.duplicates else ""
        raise InputError(
            f"Too few patients for {purpose}: each class needs {fewest}, and {', '.join(short)}{merged}. {remedy}"
        )
