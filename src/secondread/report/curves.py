"""The curves of held-out predictions: of each class against the rest or, of two classes, of the second."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from secondread.report.figures import COLOURS, GREY, new_axes, svg

_THRESHOLDS = np.linspace(0.01, 0.95, 95)


class Curves:
    def __init__(self, labels: np.ndarray, probabilities: np.ndarray, classes: list[str]) -> None:
        self._labels, self._probabilities, self._classes = labels, probabilities, classes

    def _each(self) -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
        for label in range(len(self._classes) == 2, len(self._classes)):
            if 0 < np.mean(members := self._labels == label) < 1:
                yield members, self._probabilities[:, label], COLOURS[label % len(COLOURS)]

    def _finished(self, axes: Axes, corner: str, low: float = 0, high: float = 1) -> bytes:
        axes.set(xlim=(-0.01, 1.01), ylim=(low, high * 1.01))
        shown = [label for label in range(len(self._classes) == 2, len(self._classes)) if label in self._labels]
        return svg(axes, {self._classes[label]: COLOURS[label % len(COLOURS)] for label in shown}, corner)

    def roc(self) -> bytes:
        axes = new_axes("1 \N{MINUS SIGN} specificity", "Sensitivity")
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        for members, chances, colour in self._each():
            axes.plot(*roc_curve(members, chances)[:2], color=colour)
        return self._finished(axes, "lower right")

    def precision_recall(self) -> bytes:
        axes = new_axes("Sensitivity (recall)", "PPV (precision)")
        for members, chances, colour in self._each():
            axes.step(
                *precision_recall_curve(members, chances, drop_intermediate=True)[1::-1], where="post", color=colour
            )
            axes.axhline(members.mean(), color=colour, linestyle=":", linewidth=1)
        return self._finished(axes, "lower left")

    def calibration(self) -> bytes:
        axes = new_axes("Predicted probability", "Observed share")
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        for members, chances, colour in self._each():
            bins = int(np.clip(len(members) // 20, 3, 10))
            observed, predicted = calibration_curve(members, chances, n_bins=bins, strategy="quantile")
            axes.plot(predicted, observed, color=colour, marker="o", markersize=4, clip_on=False)
        return self._finished(axes, "lower right")

    def decision(self) -> bytes:
        axes, best = new_axes("Probability at which one would act", "Net benefit"), 0.1
        axes.axhline(0, color=GREY, linewidth=1)
        for members, chances, colour in self._each():
            axes.plot(_THRESHOLDS, net_benefit(members, chances, _THRESHOLDS), color=colour)
            everyone = net_benefit(members, np.ones(len(members)), _THRESHOLDS)
            axes.plot(_THRESHOLDS, everyone, color=colour, linestyle=":", linewidth=1)
            best = max(best, float(members.mean()))
        return self._finished(axes, "upper right", -0.1 * best, 1.3 * best)


def net_benefit(members: np.ndarray, chances: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """True alarms, less false ones weighted by the threshold's odds, for each case (Vickers and Elkin 2006)."""
    true, false = (
        len(side) - np.searchsorted(np.sort(side), thresholds) for side in (chances[members], chances[~members])
    )
    return (true - false * thresholds / (1 - thresholds)) / len(members)
