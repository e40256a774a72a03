"""The cases and folds that the audit works on, and the shuffled labels that say what chance is."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy.stats import rankdata

from secondread.evaluation.splits import Split, patient_folds, patients_per_class, sample_rows
from secondread.study.dataset import Dataset

MOST_CASES = 3000
SHUFFLES = 999
_MODELLED = 200  # of the shuffles are also given to each control model
_MOST_FOLDS, _USUAL_FOLDS = 10, 5
_DEVIATIONS = 3.1  # one in a thousand, so that a clean cohort passes every check


class Finding(TypedDict):
    """Its texts name no case or patient, so a saved model may hold them."""

    kind: str
    value: float
    text: str
    advice: str


class Control(NamedTuple):
    auc: float
    chance: float
    """The mean over shuffled labels."""
    luck: float
    """What shuffled labels exceed once in a thousand."""
    betrayed: tuple[int, float] | None = None
    """The class that it tells best, with that AUC, if this is beyond luck."""

    def row(self, kind: str, title: str) -> dict[str, Any]:
        return {"kind": kind, "title": title, "auc": self.auc, "chance": self.chance, "luck": self.luck}


class Trial:
    """A large cohort is sampled. Folds that are many, or that lack a class, are cut anew: labels are shuffled within
    a fold, and within one of a single patient they cannot move."""

    def __init__(self, data: Dataset, splits: list[Split], seed: int) -> None:
        rng = np.random.default_rng([seed, 2])
        lacking = any(len(np.unique(data.labels[split.test])) < len(data.classes) for split in splits)
        if len(splits) > _MOST_FOLDS or (len(splits) > 1 and lacking):
            splits = recut(data, np.concatenate([split.test for split in splits]), seed)
        fold = np.full(len(data.cases), -2)
        fold[splits[0].train] = -1
        for number, split in enumerate(splits):
            fold[split.test] = number
        used = np.flatnonzero(fold > -2)
        self.rows = used[sample_rows(2 * data.labels[used] + (fold[used] >= 0), MOST_CASES, rng)]
        self.labels, self.patients, fold = data.labels[self.rows], data.patients[self.rows], fold[self.rows]
        self.classes, self.tested = len(data.classes), np.flatnonzero(fold >= 0)
        self.splits = [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold[fold >= 0])]
        self.versions = np.vstack([self.labels, _shuffled(self.labels, self.patients, fold, rng)])
        """[version, case]: the true labels, and then each shuffle."""
        self.members = self.versions[: 1 + _MODELLED].T[..., None] == np.arange(self.classes)
        """[case, version, class]"""

    def control(self, parts: list[tuple[np.ndarray, np.ndarray]], single_columns: bool = True) -> Control:
        """From each split's standardised training and test rows: the better of a ridge regression and of the best
        single column, which finds a small mark that the ridge would drown. All shuffles are solved at once."""
        probes: list[Callable[..., np.ndarray]] = [_ridge, _best_column] if single_columns else [_ridge]
        scores = np.zeros((len(probes), *self.members.shape), np.float32)
        for (train, test), (known, new) in zip(self.splits, parts, strict=True):
            targets = self.members[train].reshape(len(train), -1).astype(np.float32)
            moments = known.T @ (targets - targets.mean(axis=0))
            for scored, probe in zip(scores, probes, strict=True):
                scored[test] = probe(known, moments, new).reshape(len(test), -1, self.classes)
        aucs = np.array([self._aucs(scored[self.tested]) for scored in scores])
        means = np.ma.masked_invalid(aucs).mean(axis=2).filled(0.5).max(axis=0)
        of_classes = np.nan_to_num(aucs, nan=0.5).max(axis=0)
        label = int(of_classes[0].argmax())
        betrayed = (
            (label, float(of_classes[0, label])) if of_classes[0, label] > _luck(of_classes[1:].max(axis=1)) else None
        )
        return Control(float(means[0]), float(means[1:].mean()), _luck(means[1:]), betrayed)

    def _aucs(self, scores: np.ndarray) -> np.ndarray:
        """[version, class]"""
        members = self.members[self.tested]
        return auc_of_ranks(np.sum(rankdata(scores, axis=0), axis=0, where=members), members.sum(axis=0), len(members))

    def cramers_v(self, levels: np.ndarray, versions: int = 1 + SHUFFLES) -> tuple[np.ndarray, np.ndarray]:
        """Of the class against these codes, in each version; and the true table of classes by levels."""
        shape = (versions, self.classes, int(levels.max()) + 1)
        cells = np.ravel_multi_index((np.arange(versions)[:, None], self.versions[:versions], levels), shape)
        counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
        rows, columns = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
        phi = np.sum(counts**2 / np.maximum(rows * columns, 1), axis=(1, 2)) - 1
        freedom = max(1, min(np.count_nonzero(rows[0]), np.count_nonzero(columns[0])) - 1)
        return np.sqrt(phi.clip(0) / freedom), counts[0]


def recut(data: Dataset, rows: np.ndarray, seed: int) -> list[Split]:
    """Returns up to five folds of these cases by patient, each with every class."""
    labels, patients = data.labels[rows], data.patients[rows]
    count = max(2, min(_USUAL_FOLDS, patients_per_class(labels, patients).min()))
    splits = patient_folds(labels, patients, count, np.random.default_rng([seed, 3]))
    return [Split(rows[train], rows[test]) for train, test in splits]


def _shuffled(labels: np.ndarray, patients: np.ndarray, fold: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns many shuffles of the labels that keep the cohort's design.

    Patients of one class exchange it with others of their fold, so that each fold keeps its balance. Where a patient
    has several classes, as in a paired study, the labels move among that patient's own cases.
    """
    _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
    mixed = np.bincount(patient, labels != labels[first][patient]) > 0
    of_patients = np.tile(labels[first], (SHUFFLES, 1))
    for members in ((fold[first] == k) & ~mixed for k in np.unique(fold)):
        of_patients[:, members] = rng.permuted(of_patients[:, members], axis=1)
    shuffled, cases = of_patients[:, patient], np.flatnonzero(mixed[patient])
    cases = cases[np.argsort(patient[cases], kind="stable")]
    shuffled[:, cases] = labels[cases][np.argsort(patient[cases] + rng.random((SHUFFLES, len(cases))), axis=1)]
    return shuffled


def _luck(null: np.ndarray) -> float:
    """With few patients, the normal tail alone would lie beyond 1."""
    return float(min(null.mean() + _DEVIATIONS * null.std(), (1 + null.max()) / 2))


def auc_of_ranks(sums: np.ndarray, members: np.ndarray, cases: int) -> np.ndarray:
    """From the sum of a class's ranks (Mann and Whitney). NaN where either side is empty."""
    pairs = members * (cases - members)
    return (sums - members * (members + 1) / 2) / np.where(pairs, pairs, np.nan)


def _ridge(known: np.ndarray, moments: np.ndarray, new: np.ndarray) -> np.ndarray:
    products = (known.T @ known).astype(np.float64)
    penalty = max(np.trace(products) / len(known), 1)
    return np.linalg.solve(products + penalty * np.eye(len(products)), new.T).T @ moments


def _best_column(known: np.ndarray, moments: np.ndarray, new: np.ndarray) -> np.ndarray:
    best = np.abs(moments).argmax(axis=0)
    return new[:, best] * np.sign(moments[best, np.arange(len(best))])
