"""The six texture families, in IBSI's ways of joining directions and slices."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from secondread.features.ibsi import formulas
from secondread.features.lattice import Lattice

_TAGS = {"glcm": "cm", "glrlm": "rlm", "glszm": "szm", "gldzm": "dzm", "ngtdm": "ngt", "ngldm": "ngl"}
_NAMES = formulas.EMPHASES | {"cm": formulas.COOCCURRENCE, "ngt": formulas.TONES}

Matrices = dict[str, np.ndarray]
"""Of one slice or volume, by family; `zones` stands for both that are made of them."""


def textures(
    levels: np.ndarray, outline: np.ndarray | None, families: Sequence[str], aggregations: Sequence[str]
) -> dict[str, float]:
    """The first axis is across the slices. `outline` is the morphological mask, where that is larger."""
    tags, count = [_TAGS[family] for family in families if family in _TAGS], int(levels.max())
    if not tags:
        return {}
    # For each aggregation, the features of each slice or of the one whole.
    rows: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in aggregations}

    def describe(matrices: Matrices, space: str) -> None:
        ways = [name for name in aggregations if name.startswith(space)]
        for name in ways:
            # Families without directions are the same under both ways.
            own = tags if name == ways[0] else [tag for tag in tags if tag in ("cm", "rlm")]
            rows[name].append({tag: _features(tag, matrices, name.endswith("comb")) for tag in own})

    if any(name.startswith("2") for name in aggregations):
        slices: Matrices = {}
        zones = []
        for k in np.flatnonzero(levels.any(axis=(1, 2))):
            matrices = _count(Lattice(levels[k], count, None if outline is None else outline[k]), tags)
            describe(matrices, "2D")
            zones += [matrices.pop("zones")] if "zones" in matrices else []
            slices = {name: _added(slices[name], one) for name, one in matrices.items()} if slices else matrices
        describe(slices | ({"zones": np.hstack(zones)} if zones else {}), "2_5D")
    if any(name.startswith("3") for name in aggregations):
        describe(_count(Lattice(levels, count, outline), tags), "3D")
    found: dict[str, float] = {}
    for tag in tags:
        for name, parts in rows.items():
            if tag in parts[0]:
                found.update(zip(_columns(tag, name), _mean([part[tag] for part in parts]), strict=False))
    return found


def _count(lattice: Lattice, tags: list[str]) -> Matrices:
    ways = {"cm": lattice.pairs, "rlm": lattice.runs, "ngt": lattice.tones, "ngl": lattice.dependence}
    matrices = {tag: way() for tag, way in ways.items() if tag in tags} | {"voxels": np.array([lattice.voxels])}
    return matrices | ({"zones": lattice.zones("dzm" in tags)} if {"szm", "dzm"} & {*tags} else {})


def _features(tag: str, matrices: Matrices, merged: bool) -> np.ndarray:
    """[feature, matrix], with no matrix where there is nothing to describe."""
    voxels = matrices["voxels"][0]
    if tag in ("cm", "rlm"):
        stack = matrices[tag].sum(axis=0, keepdims=True) if merged else matrices[tag]
        return (
            formulas.cooccurrence(stack)
            if tag == "cm"
            else formulas.emphases(stack, voxels * len(matrices[tag]) / len(stack))
        )
    if tag in ("ngt", "ngl"):
        return formulas.tones(matrices[tag]) if tag == "ngt" else formulas.emphases(matrices[tag][None], voxels)
    levels, measures = matrices["zones"][[0, 1 if tag == "szm" else 2]].astype(np.intp)
    # Only the sizes that occur get a column, since one zone may hold most of the region.
    sizes = np.flatnonzero(np.bincount(measures) > 0)
    column = np.empty(sizes[-1] + 1, np.intp)
    column[sizes] = np.arange(len(sizes))
    matrix = np.bincount((levels - 1) * len(sizes) + column[measures], minlength=levels.max() * len(sizes))
    return formulas.emphases(matrix.reshape(1, -1, len(sizes)), voxels, sizes.astype(float))


def _mean(parts: list[np.ndarray]) -> Iterable[float]:
    """A region too thin or scattered to hold any pair of neighbours has 0."""
    features = np.hstack(parts) if len(parts) > 1 else parts[0]
    return (features.sum(axis=1) / max(features.shape[1], 1)).tolist()


def _added(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Their longest runs may differ."""
    short, long = sorted((first, second), key=lambda one: one.shape[-1])
    long = long.astype(np.result_type(long, np.int64))
    long[..., : short.shape[-1]] += short
    return long


@cache
def _columns(tag: str, aggregation: str) -> list[str]:
    suffix = aggregation if tag in ("cm", "rlm") else aggregation.rpartition("_")[0]
    return [f"{tag}_{name}_{suffix}" for name in _NAMES[tag].split()]
