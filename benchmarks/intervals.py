"""How often the 95% intervals hold the truth, on simulated cohorts.

The truth is the score, on many new patients, of the model fitted on the whole cohort.
"""

import tempfile

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from timing import head, row

from secondread import load_recipe, run
from secondread.evaluation.intervals import score
from secondread.evaluation.splits import inner_folds, patient_folds
from secondread.models.cascade import Rule
from secondread.models.steady import steady
from secondread.study.panel import Numbers, Task, fit_panel

RECIPE = load_recipe("acos", "quick")
COLUMNS = 20


def draw(rng, patients, signal, share, images, by_chance=False):
    """With `by_chance`, the number of positives is not fixed, as in a consecutive series."""
    labels = 1 * ((rng.random(patients) if by_chance else np.arange(patients) / patients) < share)
    ids = np.repeat(np.arange(patients), rng.integers(1, images + 1, patients))
    X = 0.9 * rng.standard_normal((patients, COLUMNS))[ids] + 0.436 * rng.standard_normal((len(ids), COLUMNS))
    X[:, :5] += signal / 5**0.5 * labels[ids, None]
    return X, labels[ids], ids


def centroid(X, y, ids, train):
    low, high = (X[train][y[train] == label].mean(axis=0) for label in (0, 1))
    return lambda new: ((new - (low + high) / 2) @ (high - low))[:, None] * [-1, 1]


def acos(X, y, ids, train):
    voters, inner = list(RECIPE.decision.voters), inner_folds(y[train], ids[train], 3, np.random.default_rng(0))
    panel = fit_panel(Numbers(X[None], y), Task([[0], [1]], voters, train, inner, [0]), RECIPE).panel
    rule = Rule([[[0], [1]]], [voters], by_pairs=False)
    return lambda new: rule.decide([panel.ballots(new, np.arange(len(new)))]).probabilities


def figures(y, chances, ids, refitted):
    metrics = score(y, chances.argmax(axis=1)[None], chances[None], ids, refitted)["metrics"]
    return [metrics[name] for name in NAMES]


NAMES = ["accuracy", "balanced_accuracy", "auc", "recall", "specificity", "precision", "f1", "mcc"]


def trial(seed, learn, patients, held_out, *shape):
    rng = np.random.default_rng(seed)
    X, y, ids = draw(rng, patients, *shape)
    with steady():
        model, (new, new_y, new_ids) = learn(X, y, ids, np.arange(len(y))), draw(rng, 4000, *shape)
        truth = [one["value"] for one in figures(new_y, model(new), new_ids, False)]
        chances = np.empty((len(y), 2))
        if held_out:
            X, y, ids = draw(rng, patients, *shape)
            chances = model(X)
        else:
            for train, test in patient_folds(y, ids, 5, rng):
                chances[test] = learn(X, y, ids, train)(X[test])
    ours, naive = (figures(y, chances, ids, refitted) for refitted in (not held_out, False))
    return [one["low"] <= true <= one["high"] for one, true in zip([*ours, naive[2]], [*truth, truth[2]], strict=True)]


def study(seed, sensitivity, patients, *shape):
    """A whole `auto` study, and its saved model."""
    rng = np.random.default_rng(seed)
    (X, y, ids), (new, new_y, new_ids) = draw(rng, patients, *shape), draw(rng, 10_000, *shape)
    cohort = pd.DataFrame(X).add_prefix("f").assign(label=y, patient=ids)
    with tempfile.TemporaryDirectory() as out:
        done = run(cohort, out, budget="quick", sensitivity=sensitivity, audit=False, jobs=1, quiet=True)
    judged = done.model.judge(new, {})[0]
    truth = score(new_y, judged.predicted[None], judged.probabilities[None], new_ids, False)["metrics"]
    ours = done.results["metrics"]
    return [ours[name]["low"] <= truth[name]["value"] <= ours[name]["high"] for name in NAMES]


SCENES = {  # cohorts, learner, patients, a held-out test set?, signal, share of positives, most images each
    "49 patients, no signal": (1000, centroid, 49, False, 0, 0.5, 1),
    "49, weak signal": (1000, centroid, 49, False, 1, 0.5, 1),
    "49, strong signal": (1000, centroid, 49, False, 3, 0.5, 1),
    "60 with 1 to 6 images, 20% positive, weak": (1000, centroid, 60, False, 1, 0.2, 6),
    "300, no signal": (1000, centroid, 300, False, 0, 0.5, 1),
    "300, weak signal": (1000, centroid, 300, False, 1, 0.5, 1),
    "Held-out 60 with 1 to 6 images, 20% positive": (1000, centroid, 60, True, 1.5, 0.2, 6),
    "300, weak signal, about 20% positive by chance": (1000, centroid, 300, False, 1, 0.2, 1, True),
    "Held-out 150, about 20% positive by chance": (1000, centroid, 150, True, 1.5, 0.2, 1, True),
    "12 + 12, nearly perfect (AUC 0.995)": (1000, centroid, 24, False, 4, 0.5, 1),
    "`acos` pipeline, 49, no signal": (200, acos, 49, False, 0, 0.5, 1),
    "`acos` pipeline, 60 with 1 to 3 images, 30% positive": (200, acos, 60, False, 1.5, 0.3, 3),
}
STUDIES = {  # cohorts, --sensitivity, patients, signal, share of positives, most images each
    "`auto`, 12 + 12, nearly perfect": (300, None, 24, 4, 0.5, 1),
    "`auto`, 270 + 30, `--sensitivity 0.95`": (300, 0.95, 300, 2, 0.1, 1),
}

if __name__ == "__main__":
    head(
        "Cohort", "Accuracy", "Balanced", "AUC", "Sensitivity", "Specificity", "PPV", "F1", "MCC", "AUC without step 3"
    )
    for title, (count, *scene) in SCENES.items():
        covered = np.mean(Parallel(-1)(delayed(trial)(seed, *scene) for seed in range(count)), axis=0)
        row(title, *(f"{100 * share:.0f}" for share in covered))
    for title, (count, *scene) in STUDIES.items():
        covered = np.mean(Parallel(-1)(delayed(study)(seed, *scene) for seed in range(count)), axis=0)
        row(title, *(f"{100 * share:.0f}" for share in covered), "")
