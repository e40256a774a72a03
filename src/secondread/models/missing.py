"""Which cases lack so many values that their prediction would rest on the means that fill them in."""

import numpy as np

from secondread.cohort.clinical import Clinical

_TOO_MANY = 0.5  # of a table's features, or of the clinical columns


def missing_values(table: np.ndarray, names: list[str], clinical: Clinical) -> np.ndarray:
    """Returns, for each row, a phrase that says what it lacks, or an empty one if it has enough."""
    phrases, empty = np.full(len(table), "", object), np.isnan(table)
    if not empty.any():
        return phrases
    places = {name: place for place, name in enumerate(names)}
    columns = {
        column: places[name] for column in clinical.levels for name in clinical.names_of(column) if name in places
    }
    measured = empty[:, ~np.isin(names, clinical.names())]
    for row in np.flatnonzero(empty.any(axis=1)):
        lacking = [column for column, place in columns.items() if empty[row, place]]
        parts = lacking if len(lacking) >= _TOO_MANY * len(columns) else []
        if (count := int(measured[row].sum())) and count >= _TOO_MANY * measured.shape[1]:
            parts = [f"{count:,} of its {measured.shape[1]:,} features", *parts]
        phrases[row] = ", ".join(parts)
    return phrases
