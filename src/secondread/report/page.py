"""The pages, each one file that loads nothing."""

import base64
import platform
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

import jinja2
import numpy as np

from secondread.cohort.case import Case
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.errors import counted
from secondread.models.classifiers import kind_of
from secondread.recipes.schema import Recipe
from secondread.report.sharing import FEWEST_PATIENTS, shareable

METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "ROC AUC",
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "f1": "F1",
    "mcc": "MCC",
    "kappa": "Weighted kappa",
}


WEIGHTED_METRICS = {
    f"weighted_{name.lower()}": f"Weighted {name}"
    for name in ("accuracy", "precision", "recall", "specificity", "F1", "IoU", "BAC")
}


_VIEWS = {
    "other": "measured features",
    "embedding": "network's last stage",
    "stages": "network's earlier stages",
    "grid": "earlier stages, part by part",
}
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "opencv-python-headless", "onnxruntime")


class Mistake(NamedTuple):
    case: str
    label: str
    predicted: str
    probability: float
    threshold: float
    referred: bool
    picture: bytes
    """A JPEG; empty for a row of a table."""


class Illustrations(NamedTuple):
    """What only the private page shows."""

    mistakes: list[Mistake]
    mean: np.ndarray | None
    """Of some of the images."""
    shape: tuple[str, dict[int, np.ndarray]] | None
    """A case's name, and its surface rebuilt through some degrees."""


class Pages(NamedTuple):
    report: str
    """For sharing."""
    private: str
    figures: dict[str, bytes]
    """The report's, as SVG by name; empty for one that this study lacks."""


def render(
    results: dict[str, Any],
    labels: np.ndarray,
    probabilities: np.ndarray,
    recipe: Recipe,
    places: tuple[str, np.ndarray] | None,
    shown: Illustrations,
) -> Pages:
    """`labels` and `probabilities` are of the held-out predictions. `places` has what the maps of evidence are from,
    and one for each class."""
    from secondread.report import figures  # Matplotlib is slow to import
    from secondread.report.curves import Curves

    classes, network = results["classes"], results["network"]
    shared = shareable(results)
    curves = Curves(labels, probabilities, classes)
    costs = [
        [panel["selection_costs"] for fold in phase["folds"] for panel in fold["panels"]] for phase in results["phases"]
    ]
    of_cases = {
        "roc": curves.roc,
        "precision_recall": curves.precision_recall,
        "calibration": curves.calibration,
        "decision": curves.decision,
    }
    # A curve's steps are its cases' ranks, so a small class has none in the report.
    drawn = {name: b"" if shared["small_classes"] else draw() for name, draw in of_cases.items()} | {
        "places": figures.places(places[1], classes, None) if places and not shared["small_classes"] else b"",
        "convergence": figures.convergence(costs) if costs[0][0] else b"",
        "learning": figures.learning([fold["validation_accuracy"] for fold in network["folds"]]) if network else b"",
    }
    report = (
        templates()
        .get_template("report.html")
        .render(
            **shared,
            recipe=recipe,
            places_from=places and places[0],
            figures={name: svg and _embedded(svg) for name, svg in drawn.items()},
            phantom_note=PHANTOM_NOTE,
            libraries={"Python": platform.python_version()} | _versions(),
        )
    )
    private = (
        templates()
        .get_template("private.html")
        .render(
            **results,
            shown=shown,
            withheld=shared["small_classes"] and {name: draw() for name, draw in of_cases.items()},
            over_mean=places and shown.mean is not None and figures.places(places[1], classes, shown.mean),
            surfaces=shown.shape and figures.shape_by_degree(shown.shape[1]),
        )
    )
    return Pages(report, private, drawn)


def render_masks(overlays: list[tuple[Case, dict[str, bytes]]]) -> str:
    return templates().get_template("masks.html").render(cases=overlays)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("secondread.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"counted": counted, "metric_titles": METRICS, "weighted_titles": WEIGHTED_METRICS}
    environment.globals |= {"percent": _percent, "title_of": title_of, "fewest_patients": FEWEST_PATIENTS}
    environment.filters["embedded"] = _embedded
    return environment


def _embedded(picture: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _percent(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else f"{100 * share:.1f}".removesuffix(".0") + "%"


def title_of(voter: str) -> str:
    view = voter.partition("@")[2]
    return kind_of(voter).title + (f" on the {_VIEWS.get(view, view + ' features')}" if view else "")


@cache
def _versions() -> dict[str, str]:
    return {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
