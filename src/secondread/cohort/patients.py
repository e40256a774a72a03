"""Who counts as one patient."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from secondread.cohort.case import Case, spelling
from secondread.cohort.duplicates import Pair, equal_pairs


def group_cases(cases: list[Case], duplicates: list[Pair]) -> np.ndarray:
    """A code for each case, shared through patient ids and through copies of one image."""
    groups = DisjointSet(range(len(cases)))
    for pair in equal_pairs(spelling(case.patient) or place for place, case in enumerate(cases)) + duplicates:
        groups.merge(*pair)
    codes: dict[int, int] = {}
    return np.array([codes.setdefault(groups[place], len(codes)) for place in range(len(cases))])
