"""Who counts as one patient."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from secondread.cohort.case import Case, spelling
from secondread.cohort.duplicates import Pair, equal_pairs

_RECORD_NUMBER = 5  # digits; a shorter id such as 1-2 is not taken for 12


def patient_keys(ids: Sequence[str]) -> list[str]:
    """Returns a key for each id, which is the same for all its spellings, such as `P001`, `p-001` and `P1`.

    Separators between numbers count, so `1-11` is not `11-1`, unless a long number also occurs without them.
    """
    keys, unbroken = {}, {}
    for name in set(ids):
        keys[name] = loose_id(name)
        if sum(map(str.isdigit, text := spelling(name))) >= _RECORD_NUMBER:
            unbroken[name] = _key(re.sub(r"[\W_]+", "", text))
    taken = set(keys.values())
    keys |= {name: key for name, key in unbroken.items() if key in taken}
    return [keys[name] for name in ids]


def loose_id(name: str) -> str:
    """Returns an id without its letter case, its punctuation and its leading zeros."""
    text = re.sub(r"(?<=[^\W\d])[\W_]+(?=[^\W\d])", "", spelling(name))
    return _key(text) or text


def _key(text: str) -> str:
    return " ".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", text))


def respelled(ids: Sequence[str]) -> list[tuple[str, str]]:
    """Returns the pairs of ids that are taken for one patient although they differ in more than letter case."""
    distinct = list({spelling(name): name for name in reversed(ids) if name}.values())[::-1]
    return [(distinct[a], distinct[b]) for a, b in equal_pairs(patient_keys(distinct))]


def group_cases(cases: list[Case], duplicates: list[Pair]) -> np.ndarray:
    """A code for each case, shared through patient ids and through copies of one image."""
    groups, keys = DisjointSet(range(len(cases))), patient_keys([case.patient for case in cases])
    for pair in equal_pairs(key or place for place, key in enumerate(keys)) + duplicates:
        groups.merge(*pair)
    codes: dict[int, int] = {}
    return np.array([codes.setdefault(groups[place], len(codes)) for place in range(len(cases))])
