"""A comparison's page."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.report.page import Pages, templates
from secondread.report.sharing import irregularities, small_classes

_PAIRS_SHOWN = 30


def render_comparison(results: dict[str, Any], scores: pd.DataFrame, paired: pd.DataFrame) -> Pages:
    from secondread.report import figures  # Matplotlib is slow to import

    ranking, whole = results["ranking"], scores["task"].iloc[0]
    paired = paired.sort_values("p_delong" if ranking["metric"] == "auc" else "p_mcnemar", kind="stable")
    cohorts = [
        cohort | irregularities(cohort) | {"duplicates": None, "small": bool(small_classes(cohort))}
        for cohort in results["cohorts"]
    ]
    tables = {
        cohort: {task: _records(rows) for task, rows in of_cohort.groupby("task", sort=False)}
        for cohort, of_cohort in scores.groupby("cohort", sort=False)
    }
    report = (
        templates()
        .get_template("comparison.html")
        .render(
            **results | {"cohorts": cohorts},
            colours=figures.COLOURS,
            phantom_note=PHANTOM_NOTE,
            whole=whole,
            constants=_constants(results["entries"]),
            tables=tables,
            grid=_grid(scores[scores["task"] == whole], results["entries"], ranking["metric"]),
            curves=[
                (title, list(lines), figures.mean_costs(list(lines.values()))) for title, lines in _curves(results)
            ],
            cliques=_cliques(sorted(row["mean_rank"] for row in ranking["entries"]), ranking["critical_difference"]),
            paired={cohort: _records(rows.head(_PAIRS_SHOWN)) for cohort, rows in paired.groupby("cohort")},
        )
    )
    return Pages(report, templates().get_template("comparison_private.html").render(cohorts=results["cohorts"]), {})


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{key: None if pd.isna(value) else value for key, value in row.items()} for row in table.to_dict("records")]


def _constants(entries: list[dict[str, Any]]) -> list[str]:
    """What all the entries have in common."""

    def facts(recipe: dict[str, Any]) -> list[str]:
        selection, found = recipe["selection"], [f"recipe {recipe['name']}", f"{recipe['budget']} budget"]
        found += [
            f"voters: {', '.join(recipe['decision']['voters']) or 'as planned'}",
            f"selector {selection['optimizer']}",
        ]
        found += [f"swarms of {selection['agents']} agents for {selection['iterations']} iterations"] * swarming
        return found + [f"{key}: {', '.join(selection[key])}" for key in ("families", "modalities") if selection[key]]

    swarming = any(entry["convergence"][0] for entry in entries)
    first, *others = (facts(entry["recipe"]) for entry in entries)
    return [fact for fact in first if all(fact in other for other in others)]


def _grid(scores: pd.DataFrame, entries: list[dict[str, Any]], metric: str) -> pd.DataFrame | None:
    """With several axes, the first across and the rest down."""
    across, *down = dict.fromkeys(axis for entry in entries for axis in entry["choices"])
    if not down:
        return None
    rows = scores[down].agg(", ".join, axis=1)
    return scores[metric].groupby([rows, scores[across]]).mean().unstack().loc[rows.unique(), scores[across].unique()]


def _curves(results: dict[str, Any]) -> list[tuple[str, dict[str, np.ndarray]]]:
    """The mean over the cohorts, with a figure for each set of selectors that faced the same problem."""
    figures: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for entry in results["entries"]:
        if entry["convergence"][0] and not entry["voter"]:
            rest = ", ".join(
                value for axis, value in entry["choices"].items() if axis not in ("selector", "classifier")
            )
            recipe = entry["choices"].get("recipe", "")  # recipes may define the cost differently
            title, line = (rest, entry["choices"]["selector"]) if "selector" in entry["choices"] else (recipe, rest)
            figures[title][line or entry["recipe"]["selection"]["optimizer"]] = np.mean(entry["convergence"], axis=0)
    return list(figures.items())


def _cliques(ranks: list[float], difference: float) -> list[tuple[float, float]]:
    """The longest runs of rising ranks that lie within the critical difference."""
    runs: dict[float, float] = {}
    for first in ranks:
        runs.setdefault(max(rank for rank in ranks if rank - first <= difference), first)
    return [(first, last) for last, first in runs.items() if last > first or ranks.count(first) > 1]
