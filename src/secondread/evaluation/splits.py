"""Folds cut by patient. Classes and patients are given as integer codes."""

from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def patients_per_class(labels: np.ndarray, patients: np.ndarray, classes: int = 0) -> np.ndarray:
    return np.bincount(np.unique(np.stack([labels, patients]), axis=1)[0], minlength=classes)


def patient_folds(labels: np.ndarray, patients: np.ndarray, folds: int, rng: np.random.Generator) -> list[Split]:
    """Folds that keep each patient whole, with each class spread as evenly as that allows."""
    patients, counts = _counts(labels, patients)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    rarest = np.where(counts > 0, (counts > 0).sum(axis=0), len(counts)).min(axis=1)
    load = np.zeros((folds, counts.shape[1]))
    fold_of = np.empty(len(counts), int)
    # The hardest to place go first: patients of the rarest class, and among them those with most images.
    for patient in np.lexsort((rng.random(len(counts)), -counts.sum(axis=1), rarest)):
        present = counts[patient] > 0
        lacking = (load[:, present] == 0).sum(axis=1)
        fold = np.lexsort((load.sum(axis=1), np.round(load @ shares[patient], 12), -lacking))[0]
        load[fold] += shares[patient]
        fold_of[patient] = fold
    assigned = fold_of[patients]
    return [Split(np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)) for fold in range(folds)]


def leave_one_patient_out(labels: np.ndarray, patients: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Each training part also loses a random patient of every other class.

    Otherwise the class balance tilts against each scored patient, which biases a pooled AUC downwards.
    """
    patients, counts = _counts(labels, patients)
    splits = []
    for patient in range(len(counts)):
        out = [patient]
        for label in np.flatnonzero(counts.any(axis=0)):
            if not counts[out, label].any():
                out.append(int(rng.choice(np.flatnonzero(counts[:, label]))))
        splits.append(Split(np.flatnonzero(~np.isin(patients, out)), np.flatnonzero(patients == patient)))
    return splits


def inner_folds(labels: np.ndarray, patients: np.ndarray, folds: int, rng: np.random.Generator) -> list[Split]:
    """Folds within a training part, fewer if the rarest class needs it."""
    per_class = patients_per_class(labels, patients)
    splits = patient_folds(labels, patients, max(2, min(folds, per_class[per_class > 0].min())), rng)
    return [split for split in splits if len(split.test)]


def hold_out(labels: np.ndarray, patients: np.ndarray, parts: int, rng: np.random.Generator) -> Split:
    """Sets aside one of so many parts, and a patient of any class that it lacks. A rare class would shrink
    `inner_folds` to halves."""
    aside = patients[patient_folds(labels, patients, parts, rng)[0].test]
    for label in np.setdiff1d(labels, labels[np.isin(patients, aside)]):
        aside = np.append(aside, rng.choice(np.unique(patients[labels == label])))
    return Split(np.flatnonzero(~np.isin(patients, aside)), np.flatnonzero(np.isin(patients, aside)))


def _counts(labels: np.ndarray, patients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    patients = np.unique(patients, return_inverse=True)[1]
    counts = np.zeros((patients.max() + 1, labels.max() + 1), int)
    np.add.at(counts, (patients, labels), 1)
    return patients, counts


def sample_rows(labels: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """All rows, or `most` of them at random, spread evenly through each class and starting with one of each."""
    if len(labels) <= most:
        return np.arange(len(labels))
    turn = np.empty(len(labels))
    for label in np.unique(labels):
        members = labels == label
        turn[members] = rng.permutation(members.sum()) / members.sum()
    return np.sort(np.argsort(turn, kind="stable")[:most])
