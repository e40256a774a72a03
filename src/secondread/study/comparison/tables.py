"""A comparison's tables and statistics."""

from itertools import combinations, groupby
from typing import Any

import numpy as np
import pandas as pd

from secondread.evaluation.intervals import score
from secondread.evaluation.metrics import plain_scores
from secondread.evaluation.paired import Test, delong, mcnemar, z_test
from secondread.evaluation.ranks import contrasts, critical_difference, friedman, holm
from secondread.study.comparison.outcomes import WHOLE, Outcome
from secondread.study.results import Held

_TESTS = ["accuracy_difference", "p_mcnemar", "auc_difference", "p_delong", "z_unpaired", "p_unpaired"]


def score_table(outcomes: list[Outcome]) -> pd.DataFrame:
    rows = []
    for one in outcomes:
        costs = one.folds[["features_kept", "subsets_scored"]].mean().to_dict()
        costs |= {"stability": one.stability, "seconds": one.folds["seconds"].median()}
        for task, held in one.tasks.items():
            row: dict[str, Any] = _names(one, outcomes) | {"task": task}
            for metric, estimate in score(*held)["metrics"].items():
                ends = {metric: "value", f"{metric}_low": "low", f"{metric}_high": "high"}
                row |= {column: dict(estimate or {}).get(end, np.nan) for column, end in ends.items()}
            rows.append(row | (costs if task == WHOLE else {}))
    table = pd.DataFrame(rows)
    return table[[*(name for name in table if name not in costs), *costs]]


def stacked(outcomes: list[Outcome], table: str) -> pd.DataFrame:
    frames = {(one.cohort, one.entry.name): getattr(one, table) for one in outcomes}
    return pd.concat(frames, names=["cohort", "entry"]).reset_index(["cohort", "entry"]).reset_index(drop=True)


def _names(one: Outcome, outcomes: list[Outcome]) -> dict[str, Any]:
    axes = dict.fromkeys((axis for other in outcomes for axis in other.entry.choices), "")
    return {"cohort": one.cohort, "entry": one.entry.name} | axes | one.entry.choices


def paired_table(outcomes: list[Outcome]) -> pd.DataFrame:
    """For each two entries that differ in one choice. Holm's adjustment is over a cohort's pairs in one task."""
    rows = []
    for cohort, of_cohort in groupby(outcomes, lambda one: one.cohort):
        for a, b in combinations(of_cohort, 2):
            if len({axis for axis, _ in a.entry.choices.items() ^ b.entry.choices.items()}) == 1:
                shared = (task for task in a.tasks if task in b.tasks)
                rows += [[cohort, t, a.entry.name, b.entry.name, *_paired(a.tasks[t], b.tasks[t])] for t in shared]
    table = pd.DataFrame(rows, columns=["cohort", "task", "a", "b", *_TESTS]).astype(dict.fromkeys(_TESTS, float))
    for test in ("p_mcnemar", "p_delong"):
        table[f"{test}_holm"] = table.groupby(["cohort", "task"])[test].transform(holm)
    return table


def _paired(a: Held, b: Held) -> list[float]:
    right = [one.predicted == one.labels for one in (a, b)]
    accuracy, auc = mcnemar(right[0], right[1], a.patients, a.refitted), Test(np.nan, np.nan, np.nan)
    if len(np.unique(a.labels)) > 1:
        auc = delong(a.labels, a.probabilities, b.probabilities, a.patients, a.refitted)
    unpaired = z_test(right[0].mean(), len(a.labels), right[1].mean(), len(b.labels))
    return [accuracy.difference, accuracy.p, auc.difference, auc.p, unpaired.z, unpaired.p]


def ranking(outcomes: list[Outcome], scores: pd.DataFrame, metric: str) -> dict[str, Any]:
    """Friedman's blocks are the cohorts. With one cohort they are its folds or else its repeats, which share
    patients, so their ranks describe and do not test."""
    names = list(dict.fromkeys(one.entry.name for one in outcomes))
    whole = scores[scores["task"] == WHOLE]
    blocks, kind = whole[metric].to_numpy().reshape(-1, len(names)), "cohort"
    if len(blocks) == 1:
        blocks, kind = np.column_stack([one.folds[metric] for one in outcomes]), "fold"
        if outcomes[0].folds["fold"].max() == 1 or outcomes[0].folds["auc"].isna().any():
            by_repeat = [_by_repeat(one.tasks[WHOLE], metric) for one in outcomes]
            blocks, kind = np.column_stack(by_repeat), "repeat"
    test, means = friedman(blocks), whole.groupby("entry", sort=False)
    table = means[[metric, "features_kept", "subsets_scored", "stability", "seconds"]].mean().reset_index()
    table.insert(1, "mean_rank", test.ranks)
    order = ["mean_rank", metric] if kind == "cohort" else [metric, "mean_rank"]
    return {
        "metric": metric,
        "block": kind,
        "blocks": len(blocks),
        "chi2": test.chi2,
        "p": test.p,
        "critical_difference": critical_difference(len(names), len(blocks)),
        "entries": table.sort_values(order, ascending=[key == "mean_rank" for key in order]).to_dict("records"),
        "contrasts": [c._asdict() | {"a": names[c.a], "b": names[c.b]} for c in contrasts(test.ranks, len(blocks))],
    }


def _by_repeat(held: Held, metric: str) -> list[float]:
    repeats = zip(held.predicted, held.probabilities, strict=True)
    return [plain_scores(held.labels, *repeat)[metric] for repeat in repeats]
