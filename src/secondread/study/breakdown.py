"""The held-out verdicts seen from other sides: by site and subgroup, by what was referred, and by feature."""

from typing import Any

import numpy as np

from secondread.bundle.predictions import referred
from secondread.cohort.clinical import Groups, subgroups
from secondread.evaluation.intervals import score
from secondread.evaluation.splits import patients_per_class
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.fit import Fit
from secondread.study.results import Pooled

_MOST_GROUPS, _BINS, _FEATURES_LISTED = 12, 10, 15
_CHUNK = 1024


def by_group(data: Dataset, pooled: Pooled, recipe: Recipe) -> dict[str, dict[str, Any]]:
    """The scores within each site, if there are several, and within each level of the named columns."""
    columns: dict[str, Groups] = {"site": data.sites} if len(data.sites.names) > 1 else {}
    columns |= {name: subgroups(data.cases, name) for name in recipe.cohort.subgroups}
    tables: dict[str, dict[str, Any]] = {column: {} for column in columns}
    for column, (names, codes) in columns.items():
        codes = np.minimum(codes[pooled.cases], _MOST_GROUPS)
        titles = dict(enumerate(names)) | {_MOST_GROUPS: "(the rest)", -1: "(not given)"}
        for code in sorted(set(codes.tolist()), key=lambda code: code % (_MOST_GROUPS + 2)):
            held = pooled.held(np.where(codes == code, data.labels[pooled.cases], -1), pooled.verdict)
            tables[column][titles[code]] = {
                "cases": np.bincount(held.labels, minlength=len(data.classes)).tolist(),
                "patients": len(np.unique(held.patients)),
                "patients_per_class": patients_per_class(held.labels, held.patients, len(data.classes)).tolist(),
                "metrics": score(*held)["metrics"],
            }
    return tables


def certainty(data: Dataset, pooled: Pooled, recipe: Recipe) -> dict[str, Any]:
    judged, labels, asked = pooled.judged, pooled.labels, recipe.certainty.sensitivity
    right, refer, rows = judged.predicted == labels, referred(judged), np.arange(len(labels))
    covered, errors = judged.sets[rows, labels], judged.probabilities - np.eye(len(data.classes))[labels]
    bins = (judged.probabilities * _BINS).astype(int).clip(0, _BINS - 1) + _BINS * np.arange(len(data.classes))
    return {
        "coverage": _share(covered),
        "coverage_per_class": {name: _share(covered[labels == label]) for label, name in enumerate(data.classes)},
        "set_size": _share(judged.sets.sum(axis=1)),
        "referred": _share(refer),
        "ambiguous": _share(judged.ambiguous),
        "unfamiliar": _share(judged.unfamiliar),
        "missing_values": _share(judged.missing != ""),
        "accuracy_unreferred": _share(right[~refer]),
        "wrong_unreferred": _share(~right & ~refer),
        "brier": float(np.sum(errors**2) / len(labels) / 2),
        "calibration_error": float(np.abs(np.bincount(bins.ravel(), errors.ravel())).sum() / errors.size),
        "operating_point": {"asked": asked, **pooled.operating_point()} if asked else None,
    }


def influence(data: Dataset, pooled: Pooled, saved: Fit) -> np.ndarray | None:
    """[feature, class]: each feature's correlation with the held-out log odds of each class (Haufe et al. 2014).

    Unlike a weight, it is not shared out among features that say the same. It is 0 for those that the saved model
    does not use, and None where each fold's network has features of its own.
    """
    if data.pictures:
        return None
    chances = (
        pooled.verdict.probabilities.reshape(-1, len(pooled.cases), len(data.classes)).mean(axis=0).clip(1e-6, 1 - 1e-6)
    )
    odds = _unit(np.log(chances / (1 - chances)))
    used = np.unique(np.concatenate([made.columns for phase in saved.panels_made for made in phase]))
    correlations = np.zeros((len(data.feature_names), len(data.classes)))
    for chunk in np.array_split(used, 1 + len(used) // _CHUNK):
        correlations[chunk] = _unit(data.table[0][np.ix_(pooled.cases, chunk)]).T @ odds
    return correlations


def most_influential(data: Dataset, correlations: np.ndarray | None) -> list[dict[str, Any]]:
    """Of two classes, the second is spoken of."""
    if correlations is None:
        return []
    labels = np.abs(correlations).argmax(axis=1) if len(data.classes) > 2 else np.ones(len(correlations), int)
    strongest = correlations[np.arange(len(labels)), labels].round(6) * ~data.unnameable
    return [
        {"feature": data.feature_names[i], "class": data.classes[labels[i]], "correlation": float(strongest[i])}
        for i in np.argsort(-np.abs(strongest), kind="stable")[:_FEATURES_LISTED]
        if strongest[i]
    ]


def _unit(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    mean = np.sum(values, axis=0, where=known, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - mean, 0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-12 * np.abs(mean), length, np.inf)


def _share(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
