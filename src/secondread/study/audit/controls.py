"""Models that ought to fail, and a plain one that the recipe ought to beat."""

from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.linear_model import LogisticRegression

from secondread.evaluation.metrics import plain_scores
from secondread.evaluation.paired import delong
from secondread.evaluation.splits import Split
from secondread.models.scaling import Scaler
from secondread.parallel import each
from secondread.report.sharing import FEWEST_PATIENTS
from secondread.study.audit.origins import metadata
from secondread.study.audit.trial import Finding, Trial
from secondread.study.dataset import Dataset

WORTH_TELLING, _WORTH_TELLING_OF_ONE = 0.6, 0.7  # AUC
_MOST_OF = 0.75  # of the recipe's gain over chance
_SITE_CASES, _MOST_SITES = 10, 10
_WORTH_A_WARNING, _CERTAIN = 0.05, 3.1  # a fall in AUC, and its z

Part = tuple[np.ndarray, np.ndarray]


def blind_controls(data: Dataset, trial: Trial, achieved: float) -> tuple[list[dict[str, Any]], list[Finding]]:
    """`achieved` is the recipe's own AUC."""
    border = "What lies outside the mask" if data.modalities else "The image border"
    controls = {
        "border": (
            border,
            data.clues.get("border"),
            "The classes differ where there should be no disease, so the model can learn marks, cropping or the "
            "scanner. Look at the errors and the sources, crop to the organ, and test at another site.",
        ),
        "metadata": (
            "Metadata",
            metadata(data),
            "How an image was acquired tells its class. Match the classes on site, view, format and size.",
        ),
        "mask_volume": (
            "The mask's volume",
            data.clues.get("mask_volume"),
            "The model may measure little more than size. Report volume as the baseline to beat.",
        ),
    }
    rows, findings = [], []
    for kind, (title, values, advice) in controls.items():
        if values is None or not np.ptp(values, axis=0).any():
            continue
        control = trial.control([_standardised(values, trial.rows, split) for split in trial.splits])
        rows.append(control.row(kind, f"{title} alone"))
        least = 0.5 + _MOST_OF * (achieved - 0.5) if kind == "mask_volume" else 0  # size is often a real sign
        if control.auc > max(control.luck, WORTH_TELLING, least):
            text = f"{title} alone reaches AUC {control.auc:.2f}, where the model has {achieved:.2f}."
            findings.append(Finding(kind=kind, value=control.auc, text=text, advice=advice))
        elif control.betrayed and trial.classes > 2 and control.betrayed[1] > max(_WORTH_TELLING_OF_ONE, least):
            label, auc = control.betrayed
            text = f"{title} alone tells '{data.classes[label]}' from the other classes with AUC {auc:.2f}."
            findings.append(Finding(kind=kind, value=auc, text=text, advice=advice))
    return rows, findings


class Logistic:
    """Logistic regression on some values of every case, fitted and scored on the trial's folds."""

    def __init__(self, values: np.ndarray, trial: Trial, jobs: int = 1) -> None:
        self._values, self._trial, self._jobs = values, trial, jobs
        parts, chances = zip(*each(self._fit, trial.splits, jobs), strict=True)
        self.parts, self.chances = list(parts), np.zeros((len(trial.rows), trial.classes))
        self.chances[np.concatenate([split.test for split in trial.splits])] = np.vstack(chances)

    def auc(self) -> float:
        return _auc(self._trial.labels[self._trial.tested], self.chances[self._trial.tested])

    def _fit(self, split: Split) -> tuple[Part, np.ndarray]:
        known, new = part = _narrowed(*_standardised(self._values, self._trial.rows, split))
        labels, chances = self._trial.labels[split.train], np.zeros((len(new), self._trial.classes))
        chances[:, np.unique(labels)] = 1
        if np.ptp(labels):
            line = LogisticRegression(class_weight="balanced").fit(known, labels)
            chances[:, line.classes_] = line.predict_proba(new)
        return part, chances


class Baseline(Logistic):
    """Logistic regression on the study's features or, where each fold has its own network, on the cases' look."""

    def __init__(self, data: Dataset, trial: Trial, jobs: int) -> None:
        super().__init__(data.clues["look"] if data.pictures else data.table[0], trial, jobs)
        self._data = data

    def controls(self) -> tuple[list[dict[str, Any]], list[Finding]]:
        trial, findings = self._trial, []
        shuffled = trial.control(self.parts, single_columns=False)
        what = "a coarse summary of each scan" if self._data.pictures else "the same features"
        rows = [
            shuffled._replace(auc=shuffled.chance).row("shuffled", f"Shuffled labels, in a ridge regression on {what}"),
            shuffled._replace(auc=self.auc()).row("baseline", f"Logistic regression on {what}"),
        ]
        if shuffled.chance > WORTH_TELLING:
            text = f"Labels shuffled among the patients still reach AUC {shuffled.chance:.2f}."
            advice = "The folds themselves give the class away. Use fewer folds, or more patients."
            findings.append(Finding(kind="shuffled", value=shuffled.chance, text=text, advice=advice))
        return rows, findings

    def across_sites(self) -> tuple[list[dict[str, Any]], list[Finding]]:
        """Leaves out, in turn, each of the largest sites that holds two classes and is not needed for any."""
        trial, codes, splits = self._trial, self._data.sites.codes[self._trial.rows], {}
        for site, name in enumerate(self._data.sites.names[:_MOST_SITES]):
            test = np.intersect1d(np.flatnonzero(codes == site), trial.tested)
            train = np.flatnonzero(~np.isin(trial.patients, trial.patients[codes == site]))
            large = len(test) >= _SITE_CASES and len(np.unique(trial.patients[test])) >= FEWEST_PATIENTS
            if large and np.ptp(trial.labels[test]) and len({*trial.labels[train]}) == trial.classes:
                splits[name] = Split(train, test)
        # The test cases of a given split are never trained on, and a new site is out already.
        if len(trial.splits) == 1:
            splits = {name: Split(np.setdiff1d(train, trial.tested), test) for name, (train, test) in splits.items()}
            splits = {
                name: split
                for name, split in splits.items()
                if len({*trial.labels[split.train]}) > 1 and len(split.train) < len(trial.splits[0].train)
            }
        rows, z = list[dict[str, Any]](), []
        for (name, (_, test)), (_, unseen) in zip(
            splits.items(), each(self._fit, splits.values(), self._jobs), strict=True
        ):
            labels, seen = trial.labels[test], self.chances[test]
            rows.append({"site": name, "cases": len(test), "seen": _auc(labels, seen), "unseen": _auc(labels, unseen)})
            z.append(delong(labels, seen, unseen, trial.patients[test], refitted=True).z)
        if not rows:
            return [], []
        within, without = (
            np.average([r[key] for r in rows], weights=[r["cases"] for r in rows]) for key in ("seen", "unseen")
        )
        if within - without < _WORTH_A_WARNING or sum(z) / len(z) ** 0.5 < _CERTAIN:
            return rows, []
        text = f"On a site that it was not trained on, the baseline's AUC falls from {within:.2f} to {without:.2f}."
        advice = "Expect such a fall at a new hospital. Report both figures, and try --harmonise."
        return rows, [Finding(kind="transfer", value=float(without), text=text, advice=advice)]


def _standardised(values: np.ndarray, rows: np.ndarray, split: Split) -> Part:
    scaler = Scaler.fit(values, rows[split.train])
    return scaler.transform(values, rows[split.train]), scaler.transform(values, rows[split.test])


def _narrowed(known: np.ndarray, new: np.ndarray) -> Part:
    """No more columns than training rows, with the same products, so that a linear model gives the same answers."""
    if known.shape[1] <= len(known):
        return known, new
    factor = cholesky((known @ known.T).astype(np.float64) + 1e-3 * known.shape[1] * np.eye(len(known)), lower=True)
    return factor.astype(np.float32), solve_triangular(factor, known @ new.T, lower=True).T.astype(np.float32)


def _auc(labels: np.ndarray, chances: np.ndarray) -> float:
    return plain_scores(labels, chances.argmax(axis=1), chances)["auc"]
