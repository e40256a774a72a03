"""Picking features by the family and the modality in their names."""

import re
from collections.abc import Sequence

import numpy as np

from secondread.errors import InputError, listed

_MATRICES = ("glcm", "glrlm", "glszm", "gldm", "ngtdm")
FAMILIES: tuple[str, ...] = (
    "firstorder",
    *_MATRICES,
    "hog",
    "shape",
    "sh",
    "diffusion",
    "embedding",
    "stages",
    "grid",
    "clinical",
)
FAMILIES += ("morph", "loc", "stat", "ih", "ivh", "cm", "rlm", "szm", "dzm", "ngt", "ngl")  # IBSI's tags
OTHER = "other"


class Names:
    """`modalities` are those of volumes, whose features start with them. In a table, any word of a name will do.

    `clinical` are the names that come from --clinical. If there are any, no other feature is of that family.
    """

    def __init__(self, names: list[str], modalities: list[str], clinical: Sequence[str] = ()) -> None:
        self.modalities = [name for name in modalities if name]
        longest_first = sorted(self.modalities, key=len, reverse=True)
        owners = [next((one for one in longest_first if name.startswith(f"{one}_")), "") for name in names]
        self._owners = list(map(_words, owners))
        self._found: dict[str, np.ndarray] = {"clinical": np.isin(names, clinical)} if clinical else {}
        self._rest = [_words(name.removeprefix(owner)) for name, owner in zip(names, owners, strict=True)]

    def families(self) -> list[str]:
        """Those that occur. The rest, if only some features have one, are `OTHER`."""
        found = [family for family in FAMILIES if self._with(family).any()]
        return found + [OTHER] * bool(found and self._with(OTHER).any())

    def views(self, families: list[str]) -> dict[str, np.ndarray]:
        """The columns of each of these families that occurs, and under `OTHER` those that are left."""
        left, views = np.ones(len(self._rest), bool), {}
        for family in sorted(families, key=lambda family: family != "clinical"):  # its names are the user's
            views[family] = np.flatnonzero(left & self._with(family))
            left[views[family]] = False
        return {name: columns for name, columns in ({OTHER: np.flatnonzero(left)} | views).items() if len(columns)}

    def columns(self, families: list[str], modalities: list[str]) -> np.ndarray:
        """Those of any of the families and any of the modalities. An empty list means all."""
        kept = np.ones(len(self._rest), bool)
        for kind, wanted in (("family", families), ("modality", modalities)):
            owned = kind == "modality" and self.modalities
            found = [np.array(self._owners) == _words(one) if owned else self._with(one) for one in wanted]
            if absent := [one for one, columns in zip(wanted, found, strict=True) if not columns.any()]:
                known = self.families() if kind == "family" else self.modalities
                remedy = f"Choose from {listed(known, 20)}." if known else "Give a word of the features' names."
                raise InputError(f"No feature is of the {kind} {listed(absent)}. {remedy}")
            kept &= np.any(found, axis=0) if found else True
        return np.flatnonzero(kept)

    def _with(self, word: str) -> np.ndarray:
        if word not in self._found:
            self._found[word] = self._find(word)
        return self._found[word]

    def _find(self, word: str) -> np.ndarray:
        if word.lower() == OTHER:
            return ~np.any([self._with(family) for family in FAMILIES], axis=0)
        # Some tools run a matrix's name into the feature's, as in GLCMcontrast.
        sought = _words(word).rstrip() if word.lower() in _MATRICES else _words(word)
        found = np.array([sought in name for name in self._rest])
        # The user's own name for a clinical column, such as size_cm, may hold that of a family.
        return found & ~self._with("clinical") if word.lower() in {*FAMILIES} - {"clinical"} else found


def prefixed(*parts: str) -> str:
    """A feature's name, after those of its modality and region if it has them."""
    return "_".join(filter(None, parts))


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "
