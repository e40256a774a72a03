"""Finding the copies in a cohort, in time that grows with its size and not with its square."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from secondread.cohort.neighbours import ALL_COMPARED, blocks, nearest_rows, squared_distances
from secondread.imaging.likeness import SAME_FILM, Sketch, coarse_pattern, likeness
from secondread.kernel import count_bits, kernel
from secondread.parallel import each

Pair = tuple[int, int]

_SORTS = 16
_WINDOW = 12
_NEAR = 48  # bits of 256
_MIN_VOTES = 3
_SUSPECTS = 2  # for each image, in each round
_NEIGHBOURS = 8
_ALIKE, _ALIKE_AMONG_SLICES = 0.25, 0.5  # of the squared distance to an image's last neighbour


def equal_pairs(keys: Iterable[Hashable]) -> list[Pair]:
    """Each repeat of a key, paired with its first place."""
    first: dict[Hashable, int] = {}
    return [(first[key], place) for place, key in enumerate(keys) if first.setdefault(key, place) != place]


def duplicate_images(sketches: Sequence[Sketch], jobs: int = 1) -> list[Pair]:
    """Enough pairs to join every set of copies."""
    pairs = equal_pairs(one.digest.tobytes() for one in sketches)
    copies = DisjointSet(range(len(sketches)))
    for pair in pairs:
        copies.merge(*pair)
    # In order of content, so that the order of a sheet's rows cannot change what is found.
    distinct = sorted(set(range(len(sketches))) - {b for _, b in pairs}, key=lambda i: sketches[i].digest.tobytes())
    codes = np.vstack([sketches[i].codes for i in distinct])
    owner = np.repeat(distinct, [len(sketches[i].codes) for i in distinct])
    mirrored = np.concatenate([sketches[i].mirrored for i in distinct])
    tried: set[tuple[int, int, bool]] = set()
    # A close copy takes all of an image's votes and hides a rougher one, hence the further rounds.
    searching = np.ones(len(sketches), bool)
    while searching.any():
        group = np.array([copies[i] for i in range(len(sketches))])
        nearest = _nearest_codes(codes, group[owner])
        voting = np.flatnonzero((nearest >= 0) & searching[owner])
        ballots = owner[voting], owner[nearest[voting]], mirrored[voting] != mirrored[nearest[voting]]
        suspects = sorted(_most_voted(*ballots, sketches) - tried)
        tried.update(suspects)
        scores = each(lambda one: likeness(sketches[one[0]], sketches[one[1]], one[2]), suspects, jobs)
        found = [(a, b) for (a, b, _), score in zip(suspects, scores, strict=True) if score >= SAME_FILM]
        found = [(min(pair), max(pair)) for pair in found if copies.merge(*pair)]
        pairs += found
        grown = {copies[a] for a, _ in found}
        searching = np.array([copies[i] in grown for i in range(len(sketches))])
    alike = ((distinct[a], distinct[b]) for a, b in _alike(np.array([coarse_pattern(sketches[i]) for i in distinct])))
    return sorted(pairs + [(min(pair), max(pair)) for pair in alike if copies.merge(*pair)])


def _alike(patterns: np.ndarray) -> list[Pair]:
    """Finds noisy copies and neighbouring slices, whose fine detail differs, by their coarse patterns.

    A pair must be far closer than either image is to its other neighbours, so a look that many share is no match.
    """
    shown = np.flatnonzero(patterns.any(axis=1))
    if (neighbours := min(_NEIGHBOURS, len(shown) // 4)) < 2:
        return []
    centred = patterns[shown] - patterns[shown].mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    reach, pairs, distances = np.full(len(shown), np.inf), [], []
    for rows in blocks(centred, ALL_COMPARED):
        nearest = nearest_rows(squares := squared_distances(centred[rows]), neighbours)
        distances.append(np.take_along_axis(squares, nearest, axis=1))
        pairs.append(np.column_stack([np.repeat(rows, neighbours), rows[nearest].ravel()]))
        reach[rows] = np.minimum(reach[rows], distances[-1][:, -1])
    candidates, reach = np.vstack(pairs), np.minimum(reach, np.median(reach)).clip(min=1e-3)
    ratios = np.concatenate(distances, axis=None).clip(min=1e-3) / reach[candidates].min(axis=1)
    # Where most images have such a neighbour, the cohort is one of slices or copies, and weaker links count too.
    mostly = len(np.unique(candidates[ratios < _ALIKE])) > len(shown) / 2
    return [(a, b) for a, b in shown[candidates[ratios < (_ALIKE_AMONG_SLICES if mostly else _ALIKE)]].tolist()]


def _nearest_codes(codes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each corner, a near one in another group, or -1.

    Sorting by a random choice of bytes puts near codes side by side (Charikar 2002).
    """
    rng = np.random.default_rng(0)
    words = codes.view(np.uint64)
    places = np.arange(len(codes), dtype=np.uint64)
    nearest, distance = np.full(len(codes), -1, np.int32), np.full(len(codes), _NEAR, np.uint8)
    for _ in range(_SORTS):
        key = np.zeros(len(codes), np.uint64)
        for byte in rng.choice(32, 4, replace=False):
            key <<= 8
            key |= codes[:, byte]
        order = np.sort(key << 32 | places).astype(np.uint32)  # much faster than argsort
        _compare_neighbours(words.take(order, axis=0), group.take(order), order, nearest, distance)
    return nearest


@kernel
def _compare_neighbours(
    words: np.ndarray, group: np.ndarray, order: np.ndarray, nearest: np.ndarray, distance: np.ndarray
) -> None:
    for i in range(len(order)):
        for j in range(i + 1, min(i + _WINDOW, len(order))):
            bits = 0
            for k in range(4):
                bits += count_bits(words[i, k] ^ words[j, k])
            if bits < _NEAR and group[i] != group[j]:
                for one, other in ((order[i], order[j]), (order[j], order[i])):
                    if bits < distance[one]:
                        nearest[one], distance[one] = other, bits


def _most_voted(
    voter: np.ndarray, choice: np.ndarray, flipped: np.ndarray, sketches: Sequence[Sketch]
) -> set[tuple[int, int, bool]]:
    ballots, votes = np.unique((voter * len(sketches) + choice) * 2 + flipped, return_counts=True)
    ranked: dict[int, list[tuple[int, bytes, int, bool]]] = {}
    for ballot, count in zip(ballots[votes >= _MIN_VOTES].tolist(), votes[votes >= _MIN_VOTES].tolist(), strict=True):
        one, other = divmod(ballot // 2, len(sketches))
        ranked.setdefault(one, []).append((-count, sketches[other].digest.tobytes(), other, bool(ballot % 2)))
    return {
        (one, other, flip) if digest > sketches[one].digest.tobytes() else (other, one, flip)
        for one, others in ranked.items()
        for _, digest, other, flip in sorted(others)[:_SUSPECTS]
    }
