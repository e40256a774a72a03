"""How one entry did on one cohort."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from secondread.evaluation.metrics import plain_scores
from secondread.models.cascade import outcome_of
from secondread.models.certainty import Judged
from secondread.models.classifiers import kind_of
from secondread.selection.stability import stability
from secondread.study.comparison.entries import Entry
from secondread.study.dataset import Dataset
from secondread.study.fit import Fit
from secondread.study.folds import Folds
from secondread.study.panel import Made
from secondread.study.results import Held, Pooled

WHOLE = "all classes"


@dataclass(frozen=True)
class Outcome:
    cohort: str
    entry: Entry
    tasks: dict[str, Held]
    """The whole task, and then each phase of a cascade."""
    folds: pd.DataFrame
    stability: float
    convergence: list[float]
    predictions: pd.DataFrame


def outcome(cohort: str, entry: Entry, data: Dataset, folds: Folds, fits: list[Fit]) -> Outcome:
    if entry.voter:
        voting = [_of_kind(ballots, entry.voter) for ballots in fits[0].ballots]
        fits = [fit._replace(rule=replace(fit.rule, voting=voting)) for fit in fits]
    pooled = Pooled(data, folds, fits)
    labels = data.labels[pooled.cases]
    tasks, phases = {WHOLE: pooled.held(labels, pooled.verdict)}, fits[0].rule.phases
    for number, outcomes in enumerate(phases if len(phases) > 1 else []):
        if (truth := outcome_of(labels, outcomes)).max() >= 0:
            tasks[" against ".join(pooled.names(outcomes))] = pooled.held(truth, pooled.phase_verdict(number))

    # The same phase and panel of every fold, where one of its voters is the entry's.
    across = zip(*([panel for phase in fit.panels_made for panel in phase] for fit in fits), strict=True)
    series = [made for made in across if not entry.voter or _of_kind(made[0].choices["settings"], entry.voter)]
    rows = [
        _fold_row(fit, pooled.by_fold[place], data, [made[place] for made in series], entry.voter)
        for place, fit in enumerate(fits)
    ]
    steadiness = [stability([one.columns for one in made], data.table.shape[2]) for made in series]
    costs = [one.choices["selection_costs"] for made in series for one in made]
    return Outcome(
        cohort,
        entry,
        tasks,
        pd.DataFrame(rows),
        np.nan if data.pictures else float(np.mean(steadiness)),  # each fold's network has features of its own
        np.mean(costs, axis=0).tolist(),
        pooled.predictions(),
    )


def _of_kind(voters: Iterable[str], classifier: str) -> list[str]:
    """A fusion has one for each view."""
    return [name for name in voters if kind_of(name) is kind_of(classifier)]


def _fold_row(fit: Fit, judged: Judged, data: Dataset, panels: list[Made], voter: str | None) -> dict[str, float]:
    others = sum(
        spent for one in panels for name, spent in one.tuning_seconds.items() if voter and not _of_kind([name], voter)
    )
    return {
        "repeat": fit.repeat,
        "fold": fit.fold,
        **plain_scores(data.labels[fit.split.test], *judged[:2]),
        "features_kept": float(np.mean([len(one.columns) for one in panels])),
        "subsets_scored": float(np.mean([one.choices["subsets_scored"] for one in panels])),
        "seconds": sum(one.seconds for one in panels) - others + (fit.network.seconds if fit.network else 0),
    }
