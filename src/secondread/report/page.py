"""report.html, as one file that loads nothing."""

from typing import Any

import jinja2
import pandas as pd

from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.errors import counted
from secondread.models.classifiers import CLASSIFIERS
from secondread.recipes.schema import Recipe
from secondread.report import figures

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


def render(results: dict[str, Any], predictions: pd.DataFrame, recipe: Recipe) -> str:
    classes = results["classes"]
    labels = predictions["label"].map(classes.index).to_numpy()
    costs = [[fold["selection_costs"] for fold in phase["folds"]] for phase in results["phases"]]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("secondread.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"counted": counted, "colours": figures.COLOURS, "metric_titles": METRICS}
    return templates.get_template("report.html").render(
        **results,
        recipe=recipe,
        phantom_note=PHANTOM_NOTE,
        titles={name: kind.title for name, kind in CLASSIFIERS.items()},
        roc=figures.roc_curves(labels, predictions.iloc[:, -len(classes) :].to_numpy()),
        convergence=figures.convergence(costs) if costs[0][0] else None,
    )
