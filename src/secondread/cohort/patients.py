"""Who counts as one patient."""

from collections.abc import Iterable

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from secondread.cohort.case import Case, spelling
from secondread.cohort.duplicates import Pair, equal_pairs


def zeros_apart(first: Iterable[str], second: Iterable[str]) -> tuple[str, str] | None:
    """An id of each that differ only in leading zeros, which a spreadsheet drops when it saves."""
    known = {name.lstrip("0"): name for name in map(spelling, first) if name.isdigit()}
    pairs = ((known.get(name.lstrip("0"), name), name) for name in map(spelling, second) if name)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def group_cases(cases: list[Case], duplicates: list[Pair]) -> np.ndarray:
    """A code for each case, shared through patient ids and through copies of one image."""
    groups = DisjointSet(range(len(cases)))
    for pair in equal_pairs(spelling(case.patient) or place for place, case in enumerate(cases)) + duplicates:
        groups.merge(*pair)
    codes: dict[int, int] = {}
    return np.array([codes.setdefault(groups[place], len(codes)) for place in range(len(cases))])
