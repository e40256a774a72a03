"""The few sentences that say what a comparison has shown."""

from typing import Any

import pandas as pd

from secondread.errors import counted
from secondread.report.page import METRICS
from secondread.study.comparison.outcomes import WHOLE

_SIGNIFICANT = 0.05
_FEWEST_TO_RANK = 6  # cohorts; with fewer, even an entry that wins in all of them is within chance by its ranks
_RIVALS_NAMED = 3


def conclusion(ranking: dict[str, Any], scores: pd.DataFrame, paired: pd.DataFrame) -> list[str]:
    """The paired tests lead, since they count patients, where Friedman's test counts only cohorts."""
    metric, best = ranking["metric"], ranking["entries"][0]
    cohorts = scores["cohort"].nunique()
    how = "by mean rank (mean " if cohorts > 1 else "("
    sentences = [f"'{best['entry']}' comes first {how}{METRICS[metric]} {best[metric]:.3f})."]
    sentences += _by_paired_tests(best["entry"], metric, paired[paired["task"] == WHOLE], cohorts)
    if 1 < cohorts < _FEWEST_TO_RANK:
        sentences.append(f"{cohorts} cohorts are too few to test the ranks, or to show that this holds for others.")
    elif cohorts > 1:
        sentences.append(_by_ranks(best["entry"], ranking))
    return [*sentences, "The winner of a comparison owes some of its score to luck: confirm it on other patients."]


def _by_paired_tests(best: str, metric: str, paired: pd.DataFrame, cohorts: int) -> list[str]:
    test, p, gain = ("McNemar's test of the accuracy", "p_mcnemar_holm", "accuracy_difference")
    if metric == "auc":
        test, p, gain = ("DeLong's test of the AUC", "p_delong_holm", "auc_difference")
    own = paired[(paired["a"] == best) | (paired["b"] == best)]
    rivals = own["b"].where(own["a"] == best, own["a"])
    gains, clear = own[gain].where(own["a"] == best, -own[gain]), own[p] < _SIGNIFICANT
    if not clear.any():
        entries = "the entry" if rivals.nunique() == 1 else f"any of the {rivals.nunique()} entries"
        return [f"By {test}, with Holm's adjustment, it is not shown to differ from {entries} one choice away."]
    parts = []
    for verb, found in (("ahead of", clear & (gains > 0)), ("behind", clear & (gains < 0))):
        sizes = gains[found].abs().groupby(rivals[found]).agg(["size", "mean"]).sort_values(["size", "mean"])[::-1]
        named = [
            f"'{rival}' (by {mean:.3f}{f' in {count} of {cohorts} cohorts' * (cohorts > 1)})"
            for rival, count, mean in sizes.head(_RIVALS_NAMED).itertuples()
        ]
        more = f" and {counted(len(sizes) - _RIVALS_NAMED, 'other')}" * (len(sizes) > _RIVALS_NAMED)
        parts += [f"{verb} {', '.join(named)}{more}"] if named else []
    sentences = [f"By {test}, with Holm's adjustment, it is {', and '.join(parts)}."]
    if level := rivals.nunique() - rivals[clear].nunique():
        sentences.append(f"It is not shown to differ from {level} of the {rivals.nunique()} entries one choice away.")
    return sentences


def _by_ranks(best: str, ranking: dict[str, Any]) -> str:
    p = "p < 0.001" if ranking["p"] < 0.001 else f"p = {ranking['p']:.3f}"
    if ranking["p"] >= _SIGNIFICANT:
        return f"Across the cohorts, the ranks are not shown to differ (Friedman's {p})."
    apart = [(row["a"], row["b"]) for row in ranking["contrasts"] if row["p_shaffer"] < _SIGNIFICANT]
    behind = "; ".join(a if b == best else b for a, b in apart if best in (a, b)) or "none of the others"
    return f"Across the cohorts, the ranks differ (Friedman's {p}). After Shaffer's adjustment it is ahead of {behind}."
