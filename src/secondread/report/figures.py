"""The report's figures, as SVG."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from secondread.errors import printable

# Okabe and Ito's colours and two of Tol's, which people with colour blindness can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#000000", "#999999", "#882255", "#999933"]
GREY = "#bbbbbb"
_LONGEST_NAME, _MOST_PANELS = 32, 5


def convergence(phases: Sequence[Sequence[Sequence[float]]]) -> bytes:
    """For each phase, the best cost by iteration: faint for each search, and bold for their mean."""
    axes = new_axes("Iteration", "Best cost so far")
    for number, folds in enumerate(phases):
        _faint_and_mean(axes, np.array(folds), COLOURS[number % len(COLOURS)])
    axes.set_ylim(bottom=0)
    return svg(axes, {f"Phase {number + 1}": COLOURS[number % len(COLOURS)] for number in range(len(phases))})


def learning(folds: Sequence[Sequence[Sequence[float]]]) -> bytes:
    """Validation accuracy by epoch: faint for each run of each fold, and bold for their mean."""
    axes, runs = new_axes("Epoch", "Validation accuracy"), np.vstack(folds)
    _faint_and_mean(axes, runs, COLOURS[0], first=1)
    return svg(axes)


def _faint_and_mean(axes: Axes, curves: np.ndarray, colour: str, first: int = 0) -> None:
    steps = first + np.arange(curves.shape[1])
    axes.plot(steps, curves[:30].T, color=colour, linewidth=0.7, alpha=0.4)
    axes.plot(steps, curves.mean(axis=0), color=colour, linewidth=2, marker="o" if len(steps) == 1 else "")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def mean_costs(curves: Sequence[np.ndarray]) -> bytes:
    axes = new_axes("Iteration", "Best cost so far")
    for number, costs in enumerate(curves):
        _faint_and_mean(axes, costs[None], COLOURS[number % len(COLOURS)])
    return svg(axes)


def places(maps: np.ndarray, classes: list[str], under: np.ndarray | None) -> bytes:
    """A map over the image for each class. Two classes' maps from features are one and the same."""
    titles = [" against ".join(classes)] if len(maps) == 2 and np.allclose(*maps) else classes[: 2 * _MOST_PANELS]
    rows, columns = -(-len(titles) // _MOST_PANELS), max(3, min(len(titles), _MOST_PANELS))
    figure = Figure(figsize=(9, (9 / columns + 0.3) * rows), dpi=70)
    figure.subplots_adjust(0, 0, 1, 1 - 0.1 / rows, 0.03, 0.15)
    for place, title in enumerate(titles):
        axes = figure.add_subplot(rows, columns, place + 1)
        over: dict[str, Any] = {"extent": (0, 1, 0, 1), "interpolation": "bicubic"}
        axes.imshow(np.zeros((2, 2)) if under is None else under, cmap="gray", vmin=0, vmax=255, **over)
        axes.imshow(maps[place], cmap="inferno", alpha=1 if under is None else 0.55, **over)
        axes.set_title(_brief(title), fontsize=10, parse_math=False)
        axes.set_axis_off()
    return svg(axes)


def shape_by_degree(surfaces: dict[int, np.ndarray]) -> bytes:
    """One surface rebuilt through each degree, all on one scale. This one is a PNG."""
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
    return png.getvalue()


def new_axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4.4, 3.9)).add_axes((0.17, 0.13, 0.8, 0.84))
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def svg(axes: Axes, legend: dict[str, str] | None = None, corner: Any = "best") -> bytes:
    """`legend` gives each name's colour. Text stays text, so that the viewer's fonts serve any script."""
    figure, file = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    if legend and len(legend) <= len(COLOURS):
        keys = [Line2D([], [], color=colour) for colour in legend.values()]
        box = axes.legend(keys, ["name"] * len(keys), loc=corner, fontsize=9, edgecolor="none")
        for text, name in zip(box.get_texts(), legend, strict=True):
            text.set(text=_brief(name), parse_math=False)
    # The salt makes one study give one file.
    with matplotlib.rc_context({"svg.hashsalt": "secondread", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.*does not support")
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _brief(name: str) -> str:
    return printable(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "\N{HORIZONTAL ELLIPSIS}")
