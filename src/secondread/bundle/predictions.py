"""The table of predictions that `run`, `compare` and `predict` write."""

from typing import Any

import numpy as np
import pandas as pd

from secondread.models.certainty import Judged

UNFAMILIAR = "Unlike the training cases."


def referred(judged: Judged) -> np.ndarray:
    return judged.ambiguous | judged.unfamiliar | (judged.missing != "")


def prediction_table(known: dict[str, Any], judged: Judged, classes: list[str]) -> pd.DataFrame:
    return pd.DataFrame(known | prediction_columns(judged, classes))


def prediction_columns(judged: Judged, classes: list[str]) -> dict[str, Any]:
    names = np.array(classes, object)
    columns = {
        "predicted": names[judged.predicted].tolist(),
        "prediction_set": ["|".join(names[members]) for members in judged.sets],
        "refer": referred(judged),
        "reason": [_reason(Judged(*row), names) for row in zip(*judged, strict=True)],
        "threshold": judged.thresholds,
    }
    chances = {f"p_{name}": judged.probabilities[:, label] for label, name in enumerate(classes)}
    return columns | chances


def _reason(case: Judged, names: np.ndarray) -> str:
    if case.missing:
        return f"Missing values: {case.missing}."
    if case.unfamiliar:
        return UNFAMILIAR
    if not case.ambiguous:
        return ""
    others = [label for label in np.argsort(-case.probabilities, kind="stable") if label != case.predicted]
    rivals = [label for label in others if case.sets[label]] or others[:1]
    return f"Ambiguous: it could also be {' or '.join(names[rivals])}."
