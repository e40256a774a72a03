"""Carrying out a recipe's `[selection]`, by a swarm or by a baseline."""

from collections.abc import Callable
from typing import Any

import numpy as np

from secondread.evaluation.splits import Split
from secondread.models.tuning import Progress
from secondread.recipes.schema import Selection
from secondread.selection.baselines import LADDERS, STEPS, best_step, random_subset
from secondread.selection.selector import SwarmSelector


def select(
    X: np.ndarray,
    y: np.ndarray,
    splits: list[Split],
    selection: Selection,
    scorer: Callable[..., Any] | None,
    seed: int,
    jobs: int,
    progress: Progress,
) -> tuple[np.ndarray, list[float], int]:
    """The mask, the best cost by iteration, and the number of subsets scored."""
    if selection.optimizer == "random":
        return random_subset(X.shape[1], np.random.default_rng(seed)), [], 0
    settings = selection.model_dump(exclude={"families", "modalities", "max_rows", "scored_by"})
    swarm = SwarmSelector(**settings, cv=splits, scorer=scorer, random_state=seed, n_jobs=jobs)
    if ladder := LADDERS.get(selection.optimizer):
        return best_step(ladder, X, y, splits, lambda split: swarm.cost_function(X, y, [split])), [], STEPS
    swarm.fit(X, y, progress=progress)
    return swarm.support_, swarm.history_.tolist(), swarm.evaluations_
