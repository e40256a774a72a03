"""The pages, each one file that loads nothing."""

import base64
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from secondread.cohort.case import Case
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.errors import counted
from secondread.models.classifiers import CLASSIFIERS
from secondread.recipes.schema import Recipe

METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "ROC AUC",
    "recall": "Recall",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "mcc": "MCC",
    "kappa": "Weighted kappa",
}


WEIGHTED_METRICS = {
    f"weighted_{name.lower()}": f"Weighted {name}"
    for name in ("accuracy", "precision", "recall", "specificity", "F1", "IoU", "BAC")
}


def render(
    results: dict[str, Any], predictions: pd.DataFrame, recipe: Recipe, shape: tuple[str, dict[int, np.ndarray]] | None
) -> str:
    """`shape` is a case's name, and its surface rebuilt through some degrees."""
    from secondread.report import figures  # Matplotlib is slow to import

    classes = results["classes"]
    labels = predictions["label"].map(classes.index).to_numpy()
    costs = [
        [panel["selection_costs"] for fold in phase["folds"] for panel in fold["panels"]] for phase in results["phases"]
    ]
    return (
        templates()
        .get_template("report.html")
        .render(
            **results,
            recipe=recipe,
            colours=figures.COLOURS,
            phantom_note=PHANTOM_NOTE,
            titles={name: kind.title for name, kind in CLASSIFIERS.items()},
            roc=figures.roc_curves(labels, predictions.iloc[:, -len(classes) :].to_numpy()),
            convergence=figures.convergence(costs) if costs[0][0] else None,
            learning=results["network"]
            and figures.learning([fold["validation_accuracy"] for fold in results["network"]["folds"]]),
            shape=shape and {"case": shape[0], "figure": figures.shape_by_degree(shape[1])},
        )
    )


def render_masks(overlays: list[tuple[Case, dict[str, bytes]]]) -> str:
    cases = [
        (case, {name: base64.b64encode(jpeg).decode() for name, jpeg in scans.items()}) for case, scans in overlays
    ]
    return templates().get_template("masks.html").render(cases=cases)


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("secondread.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"counted": counted, "metric_titles": METRICS, "weighted_titles": WEIGHTED_METRICS}
    return environment
