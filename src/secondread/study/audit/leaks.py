"""Ways in which the answer is already in the data: copies of a case, and a column that gives the label away."""

import numpy as np
from scipy.stats import rankdata

from secondread.cohort.clinical import FAMILY, FEW_LEVELS, categories
from secondread.cohort.patients import patient_keys
from secondread.errors import counted, listed
from secondread.study.audit.trial import Finding, Trial, auc_of_ranks
from secondread.study.dataset import Dataset

_TOO_GOOD, _TOO_GOOD_FOR_A_CODE = 0.98, 0.9  # AUC
_CHUNK = 512


def duplicates(data: Dataset) -> list[Finding]:
    """Copies of one patient's own image with one label do no harm, and are only noted."""
    pairs = [(data.cases[a], data.cases[b]) for a, b in data.duplicates]
    keys = patient_keys([case.patient for case in data.cases])
    across = {
        "patients": [not keys[a] or keys[a] != keys[b] for a, b in data.duplicates],
        "classes": [data.labels[a] != data.labels[b] for a, b in data.duplicates],
        "the training and test parts": [(a.part == "test") != (b.part == "test") for a, b in pairs],
    }
    if not (count := int(np.any(list(across.values()), axis=0).sum())):
        return []
    where = ", ".join(f"{sum(joins):,} across {what}" for what, joins in across.items() if any(joins))
    text = f"Found {counted(count, 'pair')} of duplicates or near duplicates: {where}."
    advice = (
        "They were kept to one side of every split. Correct the ids and labels of the pairs that private.html lists."
    )
    return [Finding(kind="duplicates", value=count, text=text, advice=advice)]


def giveaways(data: Dataset, trial: Trial) -> list[Finding]:
    """Of the columns that the user supplied, by their values or by where their gaps are."""
    supplied = np.isin(data.feature_names, data.clinical.names()) | (data.features is None)
    members, cases = trial.members.reshape(len(trial.rows), -1).astype(np.float32), len(trial.rows)
    found, luck = dict[str, float](), 0.0
    for chunk in np.array_split(np.flatnonzero(supplied), 1 + supplied.sum() // _CHUNK) if supplied.any() else ():
        values = data.table[0][np.ix_(trial.rows, chunk)]
        gaps = np.isnan(values)
        ranks = np.nan_to_num(rankdata(values, axis=0, nan_policy="omit") + gaps.sum(axis=0) / 2, nan=(cases + 1) / 2)
        ranks = np.hstack([ranks, rankdata(gaps[:, gaps.any(axis=0)], axis=0)], dtype=np.float32)
        aucs = 0.5 + np.abs(np.nan_to_num(auc_of_ranks(ranks.T @ members, members.sum(axis=0), cases) - 0.5))
        true, luck = aucs[:, : trial.classes].max(axis=1), max(luck, aucs[:, trial.classes :].max())
        coded = (np.diff(np.sort(ranks, axis=0), axis=0) > 0).sum(axis=0) < trial.classes
        owners = np.append(chunk, chunk[gaps.any(axis=0)])
        for place in np.flatnonzero(true >= np.where(coded, _TOO_GOOD_FOR_A_CODE, _TOO_GOOD)):
            found[data.feature_names[owners[place]]] = float(true[place])
    found = {name: auc for name, auc in found.items() if auc > luck}
    scores = {name: f"AUC {auc:.2f}" for name, auc in found.items()}
    for name, strength in _telling_codes(data, trial, np.flatnonzero(supplied)).items():
        if not any(known == name or known.startswith(f"{name}=") for known in found):
            found[name], scores[name] = strength, f"Cramér's V {strength:.2f}"
    if not (names := sorted(found, key=lambda name: -found[name])):
        return []
    text = f"The column '{names[0]}' gives the label away ({scores[names[0]]})"
    text += f", and so {'do' if names[2:] else 'does'} {listed(names[1:])}." if names[1:] else "."
    advice = "If that is an outcome, or was recorded after the diagnosis, --exclude it, or take it out of --clinical."
    return [Finding(kind="leaking_column", value=found[names[0]], text=text, advice=advice)]


def _telling_codes(data: Dataset, trial: Trial, columns: np.ndarray) -> dict[str, float]:
    """Columns of a few values or categories that sort the classes in no order of size."""
    coded = {}
    for column in columns:
        if len(np.unique((values := data.table[0, trial.rows, column])[: 10 * FEW_LEVELS])) <= FEW_LEVELS:
            coded[data.feature_names[column]] = np.unique(values, return_inverse=True)[1]
    for name, levels in data.clinical.levels.items():
        if levels:
            coded[f"{FAMILY}_{name}"] = 1 + categories([data.cases[i].facts[name] for i in trial.rows]).codes
    coded = {name: codes for name, codes in coded.items() if codes.max() > 1}
    strengths = {name: trial.cramers_v(codes, trial.members.shape[1])[0] for name, codes in coded.items()}
    luck = max((each[1:].max() for each in strengths.values()), default=0)
    return {name: float(each[0]) for name, each in strengths.items() if each[0] > max(luck, _TOO_GOOD_FOR_A_CODE)}
