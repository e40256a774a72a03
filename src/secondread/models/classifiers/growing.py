"""Growing one decision tree.

scikit-learn sorts every column again at every node of every tree. Here a training part is sorted once for
all its trees and settings. Without that, trees would take most of a study's time.
"""

from typing import NamedTuple

import numpy as np

from secondread.kernel import kernel, lowest_bit
from secondread.models.rows import Training

_FAIR_SHARE = 0.5
_CLEARLY = 1e-12  # of its merit; a cut must beat the best by more than rounding


class Growth(NamedTuple):
    depth: int
    leaf_size: int
    tried: int
    """How many columns each node chooses among."""
    entropy: bool = False
    random_cut: bool = False


class Targets(NamedTuple):
    """Each row adds its amount to the total of its slot: its weight to its class or, in regression, its
    weighted value to the only slot. Gini impurity and squared error are then one formula."""

    slots: np.ndarray
    amounts: np.ndarray
    weights: np.ndarray


class Nodes(NamedTuple):
    """A row goes left if its value is at most the threshold. A leaf is its own child."""

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray


def grow(training: Training, targets: Targets, growth: Growth, rng: np.random.Generator) -> tuple[Nodes, np.ndarray]:
    """The tree, and each row's leaf. Rows of weight 0 take no part, and are given the root."""
    used = targets.weights > 0
    rows, size = np.flatnonzero(used).astype(np.uint32), 2 * np.count_nonzero(used)
    # Keeping every column in order down the tree pays only where the nodes try a fair share of them.
    kept = len(training.columns) * (growth.tried > _FAIR_SHARE * len(training.columns) and not growth.random_cut)
    order, unneeded = np.empty(kept * len(rows) + 1, np.uint32), np.empty((0, 0), np.uint32)
    sorted_rows = unneeded if growth.random_cut else training.sorted_rows
    _copy_used(sorted_rows[:kept].ravel(), used.view(np.uint8), order)
    nodes = Nodes(np.zeros(size, np.int64), np.zeros(size), np.arange(size), np.arange(size))
    leaves, totals = np.zeros(len(used), np.int64), np.empty((3, int(targets.slots.max()) + 1))
    books, state = np.zeros((3, size), np.int64), rng.integers(1, 2**63, 1, np.uint64)
    work = (np.arange(len(training.columns)), np.empty(len(used), np.uint8), np.empty(len(used) + 1, np.uint32))
    ranks, marks = unneeded if kept or growth.random_cut else training.ranks, np.zeros(1 + len(used) // 64, np.uint64)
    table = (order[:-1].reshape(kept, len(rows)), sorted_rows, ranks, training.columns)
    count = _grow(*table, rows, targets, growth, nodes, leaves, totals, books, state, *work, marks)
    return Nodes(*(array[:count] for array in nodes)), leaves


@kernel
def _grow(
    order: np.ndarray,
    sorted_rows: np.ndarray,
    ranks: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    targets: Targets,
    growth: Growth,
    nodes: Nodes,
    leaves: np.ndarray,
    totals: np.ndarray,
    books: np.ndarray,
    state: np.ndarray,
    shuffled: np.ndarray,
    goes_left: np.ndarray,
    spare: np.ndarray,
    marks: np.ndarray,
) -> int:
    """A node's rows are one stretch of `rows`, and the same stretch of every column of `order`, if it has any."""
    starts, stops, depths = books[0], books[1], books[2]
    stops[0], count = len(rows), 1
    for node in range(len(starts)):
        if node == count:
            break
        start, stop = starts[node], stops[node]
        for row in rows[start:stop]:
            leaves[row] = node
        whole = _weight_if_divisible(rows[start:stop], depths[node], targets, growth, totals[0])
        best, size, tried, members = -np.inf, 0, 0, rows[start:stop]
        for turn in range(len(shuffled) if whole else 0):
            pick = turn + int(_uniform(state) * (len(shuffled) - turn))
            shuffled[turn], shuffled[pick] = shuffled[pick], shuffled[turn]
            column = shuffled[turn]
            values = columns[column]
            if growth.random_cut:
                low, high = _ends(members, values)
                if low == high:
                    continue
                cut = low + _uniform(state) * (high - low)
                merit, lower = _given_cut(members, values, cut, whole, targets, growth, totals[0], totals[1])
            else:
                if len(order):
                    ranked = order[column, start:stop]
                else:
                    ranked = _ranked(members, ranks[column], sorted_rows[column], marks, spare)
                if values[ranked[0]] == values[ranked[-1]]:
                    continue
                merit, lower = _best_cut(ranked, values, best, whole, targets, growth, totals[0], totals[1])
                cut = (np.float64(values[ranked[lower - 1]]) + values[ranked[lower]]) / 2
            if lower and merit > best:
                best, size = merit + _CLEARLY * abs(merit), lower
                nodes.column[node], nodes.threshold[node] = column, cut
            tried += 1
            if tried >= growth.tried and size:
                break
        if size:
            for row in members:
                goes_left[row] = columns[nodes.column[node], row] <= nodes.threshold[node]
            _divide(rows[start:stop], goes_left, spare)
            nodes.left[node], nodes.right[node] = count, count + 1
            starts[count], stops[count], starts[count + 1], stops[count + 1] = start, start + size, start + size, stop
            depths[count] = depths[count + 1] = depths[node] + 1
            onward = 0.0
            for child in (count, count + 1):
                onward += _weight_if_divisible(
                    rows[starts[child] : stops[child]], depths[child], targets, growth, totals[2]
                )
            for column in range(len(order) if onward else 0):
                _divide(order[column, start:stop], goes_left, spare)
            count += 2
    return count


@kernel
def _ranked(rows: np.ndarray, ranks: np.ndarray, every: np.ndarray, marks: np.ndarray, out: np.ndarray) -> np.ndarray:
    """A node's rows in rising order. Each sets the bit of its rank among `every` row, and the bits are read off."""
    if len(rows) ** 2 < 2 * len(marks):  # so few are sorted sooner by insertion
        for count in range(len(rows)):
            place = count
            while place and ranks[out[place - 1]] > ranks[rows[count]]:
                out[place] = out[place - 1]
                place -= 1
            out[place] = rows[count]
        return out[: len(rows)]
    for row in rows:
        marks[ranks[row] >> np.uint32(6)] |= np.uint64(1) << np.uint64(ranks[row] & np.uint32(63))
    end = np.uint64(0)
    for place in range(len(marks)):
        word, marks[place] = marks[place], 0
        while word:
            out[end] = every[np.uint64(64 * place) + lowest_bit(word)]
            end += np.uint64(1)
            word &= word - np.uint64(1)
    return out[: len(rows)]


@kernel
def _weight_if_divisible(rows: np.ndarray, depth: int, targets: Targets, growth: Growth, totals: np.ndarray) -> float:
    """0 for a node that is too deep, too small or pure. Otherwise also fills `totals`."""
    if depth >= growth.depth or len(rows) < 2 * growth.leaf_size:
        return 0.0
    for slot in range(len(totals)):
        totals[slot] = 0
    whole, if_parted, if_joined = 0.0, 0.0, 0.0
    for row in rows:
        totals[targets.slots[row]] += targets.amounts[row]
        whole += targets.weights[row]
        if_parted += targets.amounts[row] ** 2 / targets.weights[row]
    for total in totals:
        if_joined += total * total / whole
    return whole if if_parted - if_joined > 1e-12 * if_parted + 1e-15 * whole else 0.0


@kernel
def _best_cut(
    ranked: np.ndarray,
    values: np.ndarray,
    best: float,
    whole: float,
    targets: Targets,
    growth: Growth,
    totals: np.ndarray,
    left: np.ndarray,
) -> tuple[float, int]:
    """The merit of the best cut that beats `best`, and how many rows lie below it (0 if there is none).

    Impurity is lowest where the sum over both sides of (sum of squared totals) / weight is highest.
    """
    weight, below, left_squares, right_squares, found, lower = 0.0, 0.0, 0.0, 0.0, 0.0, 0
    for slot in range(len(left)):
        left[slot] = 0
        right_squares += totals[slot] ** 2
    for i in range(len(ranked) - growth.leaf_size):
        row = ranked[i]
        weight += targets.weights[row]
        if len(left) == 1:  # one total stays in a register, which is much faster
            below += targets.amounts[row]
            left_squares, right_squares = below * below, (totals[0] - below) ** 2
        else:
            slot, step = targets.slots[row], targets.amounts[row]
            before = left[slot]
            left[slot] = before + step
            left_squares += step * (2 * before + step)
            right_squares -= step * (2 * (totals[slot] - before) - step)
        purity, scale = left_squares * (whole - weight) + right_squares * weight, weight * (whole - weight)
        if not (growth.entropy or purity > best * scale):
            continue
        if i + 1 < growth.leaf_size or values[row] == values[ranked[i + 1]] or weight > whole * (1 - 1e-12):
            continue
        merit = _information(left, weight, totals, whole) if growth.entropy and len(left) > 1 else purity / scale
        if merit > best:
            best, found, lower = merit + _CLEARLY * abs(merit), merit, i + 1
    return found, lower


@kernel
def _given_cut(
    rows: np.ndarray,
    values: np.ndarray,
    cut: float,
    whole: float,
    targets: Targets,
    growth: Growth,
    totals: np.ndarray,
    left: np.ndarray,
) -> tuple[float, int]:
    """The same of one cut, which needs no order."""
    weight, below, lower = 0.0, 0.0, 0
    for slot in range(len(left)):
        left[slot] = 0
    for row in rows:
        goes = values[row] <= cut
        weight, lower = weight + goes * targets.weights[row], lower + goes
        if len(left) == 1:
            below += goes * targets.amounts[row]
        else:
            left[targets.slots[row]] += goes * targets.amounts[row]
    left[0] += below
    if min(lower, len(rows) - lower) < growth.leaf_size or weight > whole * (1 - 1e-12):
        return 0.0, 0
    if growth.entropy and len(left) > 1:
        return _information(left, weight, totals, whole), lower
    merit = 0.0
    for slot in range(len(left)):
        merit += left[slot] ** 2 / weight + (totals[slot] - left[slot]) ** 2 / (whole - weight)
    return merit, lower


@kernel
def _ends(rows: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    low = high = values[rows[0]]
    for row in rows:
        low, high = min(low, values[row]), max(high, values[row])
    return np.float64(low), np.float64(high)


@kernel
def _information(left: np.ndarray, weight: float, totals: np.ndarray, whole: float) -> float:
    merit = -_x_log_x(weight) - _x_log_x(whole - weight)
    for k in range(len(left)):
        merit += _x_log_x(left[k]) + _x_log_x(totals[k] - left[k])
    return merit


@kernel
def _x_log_x(x: float) -> float:
    return x * np.log(x) if x > 0 else 0.0


@kernel
def _uniform(state: np.ndarray) -> float:
    """Marsaglia's xorshift. Unlike Numba's own generator, its state belongs to one tree."""
    x = state[0]
    x ^= x << np.uint64(13)
    x ^= x >> np.uint64(7)
    x ^= x << np.uint64(17)
    state[0] = x
    return (x >> np.uint64(11)) * 2.0**-53


@kernel
def _divide(rows: np.ndarray, goes_left: np.ndarray, spare: np.ndarray) -> None:
    """Moves the left rows to the front, keeping their order. Writing to both sides avoids a branch."""
    low, high = np.uint64(0), np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[low], spare[high] = row, row
        low += goes_left[row]
        high += np.uint64(1) - goes_left[row]
    for i in range(high):
        rows[low + np.uint64(i)] = spare[i]


@kernel
def _copy_used(order: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
    end = np.uint64(0)
    for row in order:
        out[end] = row
        end += used[row]
