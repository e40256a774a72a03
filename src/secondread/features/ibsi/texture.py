"""The six texture families, in IBSI's ways of joining directions and slices."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from secondread.features.ibsi import formulas
from secondread.features.lattice import Lattice
from secondread.kernel import kernel

_TAGS = {"glcm": "cm", "glrlm": "rlm", "glszm": "szm", "gldzm": "dzm", "ngtdm": "ngt", "ngldm": "ngl"}
_NAMES = formulas.EMPHASES | {"cm": formulas.COOCCURRENCE, "ngt": formulas.TONES}

Matrices = dict[str, np.ndarray]
"""Of one slice or volume, by family. `zones` serves two, and `voxels` is their number and that of the directions."""


def textures(
    levels: np.ndarray, outline: np.ndarray, families: Sequence[str], aggregations: Sequence[str]
) -> dict[str, float]:
    """The first axis is across the slices. `outline` is the morphological mask."""
    tags, count = [_TAGS[family] for family in families if family in _TAGS], int(levels.max())
    # For each aggregation, the features of each slice or of the one whole.
    rows: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in aggregations if tags}
    merged = all(name.endswith("comb") for name in rows)

    def describe(matrices: Matrices, space: str) -> None:
        ways = [name for name in rows if name.startswith(space)]
        for name in ways:
            # Families without directions are the same under both ways.
            own = tags if name == ways[0] else [tag for tag in tags if tag in ("cm", "rlm")]
            rows[name].append({tag: _features(tag, matrices, name.endswith("comb")) for tag in own})

    if any(name.startswith("2") for name in rows):
        slices: Matrices = {}
        zones = []
        for k in np.flatnonzero(levels.any(axis=(1, 2))):
            matrices = _count(levels[k], outline[k], count, tags, merged)
            describe(matrices, "2D")
            zones.append(matrices.pop("zones"))
            slices = {name: slices.get(name, 0) + one for name, one in matrices.items()}
        describe(slices | {"zones": np.hstack(zones)}, "2_5D")
    if any(name.startswith("3") for name in rows):
        describe(_count(levels, outline, count, tags, merged), "3D")
    found: dict[str, float] = {}
    for tag in tags:
        for name, parts in rows.items():
            if tag in parts[0]:
                found.update(zip(_columns(tag, name), _mean([part[tag] for part in parts]), strict=False))
    return found


def _count(levels: np.ndarray, outline: np.ndarray, count: int, tags: list[str], merged: bool) -> Matrices:
    lattice = Lattice(levels, count)
    pairs, runs = lattice.pairs_and_runs(merged)
    zones = lattice.zones(outline if "dzm" in tags else None) if "szm" in tags or "dzm" in tags else np.empty((3, 0))
    voxels = np.array([lattice.voxels, lattice.voxels * (3**levels.ndim // 2)])
    return {
        "cm": pairs,
        "rlm": runs,
        "ngt": lattice.tones(),
        "ngl": lattice.dependence(),
        "zones": zones,
        "voxels": voxels,
    }


def _features(tag: str, matrices: Matrices, merged: bool) -> np.ndarray:
    voxels, visits = matrices["voxels"]
    if tag in ("cm", "rlm"):
        stack = matrices[tag].sum(axis=0, keepdims=True) if merged and len(matrices[tag]) > 1 else matrices[tag]
        return formulas.cooccurrence(stack) if tag == "cm" else formulas.emphases(stack, visits if merged else voxels)
    if tag in ("ngt", "ngl"):
        return formulas.tones(matrices[tag]) if tag == "ngt" else formulas.emphases(matrices[tag][None], voxels)
    levels, measures = matrices["zones"][0], matrices["zones"][1 if tag == "szm" else 2]
    # Only the sizes that occur get a column, since one zone may hold most of the region. They sum to no more than it.
    sizes = np.ones(int(2 * voxels**0.5) + 2 if tag == "szm" else measures.max())
    matrix = np.zeros((1, len(matrices["ngl"]), len(sizes)), np.int64)
    _tabulate(levels, measures, np.zeros(measures.max() + 1, np.uint32), sizes, matrix[0])
    return formulas.emphases(matrix, voxels, sizes)


@kernel
def _tabulate(
    levels: np.ndarray, measures: np.ndarray, columns: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    used = 0
    for zone in range(len(levels)):
        if not columns[measures[zone]]:
            sizes[used] = measures[zone]
            columns[measures[zone]] = used = used + 1
        out[levels[zone] - 1, columns[measures[zone]] - 1] += 1


def _mean(parts: list[np.ndarray]) -> Iterable[float]:
    """A region too thin or scattered to hold any pair of neighbours has 0."""
    features = np.vstack(parts) if len(parts) > 1 else parts[0]
    return (features[0] if len(features) == 1 else features.sum(axis=0) / max(len(features), 1)).tolist()


@cache
def _columns(tag: str, aggregation: str) -> list[str]:
    suffix = aggregation if tag in ("cm", "rlm") else aggregation.rpartition("_")[0]
    return [f"{tag}_{name}_{suffix}" for name in _NAMES[tag].split()]
