"""Growing one decision tree.

scikit-learn sorts every column again at every node of every tree. Here a training part is sorted once for
all its trees and settings. Without that, trees would take most of a study's time.
"""

from typing import NamedTuple

import numpy as np

from secondread.kernel import kernel
from secondread.models.rows import Training

_FEW = 24  # rows
_PER_COLUMN = 8  # steps for each row, to keep a column in order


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
    kept = len(training.columns) * (growth.tried * (_FEW + len(rows) / _FEW) > _PER_COLUMN * len(training.columns))
    order = np.empty(kept * len(rows) + 1, np.uint32)
    _copy_used(training.sorted_rows[:kept].ravel(), used.view(np.uint8), order)
    nodes = Nodes(np.zeros(size, np.int64), np.zeros(size), np.arange(size), np.arange(size))
    leaves, totals = np.zeros(len(used), np.int64), np.empty((3, int(targets.slots.max()) + 1))
    books, state = np.zeros((3, size), np.int64), rng.integers(1, 2**63, 1, np.uint64)
    work = (np.arange(len(training.columns)), np.empty(len(used), np.uint8), np.empty(len(used) + 1, np.uint32))
    count = _grow(
        order[:-1].reshape(kept, len(rows)),
        training.sorted_rows,
        training.columns,
        rows,
        targets,
        growth,
        nodes,
        leaves,
        totals,
        books,
        state,
        *work,
    )
    return Nodes(*(array[:count] for array in nodes)), leaves


@kernel
def _grow(
    order: np.ndarray,
    sorted_rows: np.ndarray,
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
        best, size, tried, last_left = -np.inf, 0, 0, np.float32(0)
        for turn in range(len(shuffled) if whole else 0):
            pick = turn + int(_uniform(state) * (len(shuffled) - turn))
            shuffled[turn], shuffled[pick] = shuffled[pick], shuffled[turn]
            values = columns[shuffled[turn]]
            if len(order):
                ranked = order[shuffled[turn], start:stop]
            else:
                ranked = _ranked(rows[start:stop], values, sorted_rows[shuffled[turn]], leaves, targets.weights, spare)
            low, high = np.float64(values[ranked[0]]), np.float64(values[ranked[-1]])
            if low < high:
                cut = low + _uniform(state) * (high - low) if growth.random_cut else np.nan
                merit, lower = _best_cut(ranked, values, cut, best, whole, targets, growth, totals[0], totals[1])
                if lower:
                    middle = (np.float64(values[ranked[lower - 1]]) + values[ranked[lower]]) / 2
                    best, size, last_left = merit, lower, values[ranked[lower - 1]]
                    nodes.column[node], nodes.threshold[node] = shuffled[turn], cut if growth.random_cut else middle
                tried += 1
                if tried >= growth.tried and size:
                    break
        if size:
            for row in rows[start:stop]:
                goes_left[row] = columns[nodes.column[node], row] <= last_left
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
def _ranked(
    rows: np.ndarray, values: np.ndarray, every: np.ndarray, leaves: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """A node's rows in rising order: a few by insertion, and many by picking them out of `every` row in order."""
    if len(rows) <= _FEW:
        for count in range(len(rows)):
            place = count
            while place and values[out[place - 1]] > values[rows[count]]:
                out[place] = out[place - 1]
                place -= 1
            out[place] = rows[count]
    else:
        end, node = np.uint64(0), leaves[rows[0]]
        for row in every:
            out[end] = row
            end += np.uint64((leaves[row] == node) & (weights[row] > 0))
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
    cut: float,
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
    weight, below, left_squares, right_squares, lower = 0.0, 0.0, 0.0, 0.0, 0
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
        here, after = values[row], values[ranked[i + 1]]
        if i + 1 < growth.leaf_size or here == after or here > cut or after <= cut or weight > whole * (1 - 1e-12):
            continue
        merit = purity / scale
        if growth.entropy and len(left) > 1:
            merit = -_x_log_x(weight) - _x_log_x(whole - weight)
            for k in range(len(left)):
                merit += _x_log_x(left[k]) + _x_log_x(totals[k] - left[k])
        if merit > best:
            best, lower = merit + 1e-12 * abs(merit), i + 1
    return best, lower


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
