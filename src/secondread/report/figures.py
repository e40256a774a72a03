"""The report's figures. Their legends are HTML, so that no text of the user's passes through here."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

# Okabe and Ito's colours and two of Tol's, which people with colour blindness can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#000000", "#999999", "#882255", "#999933"]


def roc_curves(labels: np.ndarray, probabilities: np.ndarray) -> str:
    """Each class against the rest."""
    axes = _axes("1 \N{MINUS SIGN} specificity", "Recall")
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linestyle=":")
    for label, chances in enumerate(probabilities.T):
        if 0 < np.mean(labels == label) < 1:
            axes.plot(*roc_curve(labels == label, chances)[:2], color=COLOURS[label % len(COLOURS)])
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    return _data_uri(axes)


def convergence(phases: Sequence[Sequence[Sequence[float]]]) -> str:
    """For each phase, the best cost by iteration: faint for each search, and bold for their mean."""
    axes = _axes("Iteration", "Best cost so far")
    for number, folds in enumerate(phases):
        _faint_and_mean(axes, np.array(folds), COLOURS[number % len(COLOURS)])
    axes.set_ylim(bottom=0)
    return _data_uri(axes)


def learning(folds: Sequence[Sequence[Sequence[float]]]) -> str:
    """Validation accuracy by epoch: faint for each run of each fold, and bold for their mean."""
    axes, runs = _axes("Epoch", "Validation accuracy"), np.vstack(folds)
    _faint_and_mean(axes, runs, COLOURS[0], first=1)
    return _data_uri(axes)


def _faint_and_mean(axes: Axes, curves: np.ndarray, colour: str, first: int = 0) -> None:
    steps = first + np.arange(curves.shape[1])
    axes.plot(steps, curves[:30].T, color=colour, linewidth=0.7, alpha=0.4)
    axes.plot(steps, curves.mean(axis=0), color=colour, linewidth=2, marker="o" if len(steps) == 1 else "")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def mean_costs(curves: Sequence[np.ndarray]) -> str:
    axes = _axes("Iteration", "Best cost so far")
    for number, costs in enumerate(curves):
        _faint_and_mean(axes, costs[None], COLOURS[number % len(COLOURS)])
    return _data_uri(axes)


def shape_by_degree(surfaces: dict[int, np.ndarray]) -> str:
    """One surface rebuilt through each degree, all on one scale."""
    figure = Figure(figsize=(1.7 * len(surfaces), 1.9), dpi=130)
    reach = 0.72 * max(np.abs(grid).max() for grid in surfaces.values())
    for place, (degree, grid) in enumerate(surfaces.items()):
        axes: Any = figure.add_axes((place / len(surfaces), 0, 1 / len(surfaces), 0.88), projection="3d")
        closed = np.concatenate([grid[::2, ::3], grid[::2, :1]], axis=1)
        closed = np.concatenate(
            [0 * closed[:1] + closed[0].mean(axis=0), closed, 0 * closed[:1] + closed[-1].mean(axis=0)]
        )
        axes.plot_surface(
            *closed.transpose(2, 0, 1), rstride=1, cstride=1, color=COLOURS[5], linewidth=0, antialiased=False
        )
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), zlim=(-reach, reach), box_aspect=(1, 1, 1))
        axes.set_title(f"Degree {degree}", fontsize=9, pad=0)
        axes.view_init(25, -20)
        axes.set_axis_off()
    figure.savefig(png := io.BytesIO(), format="png", metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4.4, 3.9)).add_axes((0.17, 0.13, 0.8, 0.84))
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _data_uri(axes: Axes) -> str:
    figure, svg = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    with matplotlib.rc_context({"svg.hashsalt": "secondread"}):  # so that one study gives one file
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
