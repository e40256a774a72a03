"""Subsets are scored in teams, and the columns that the same members keep are multiplied once for them all."""

from typing import NamedTuple

import numpy as np

from secondread.kernel import count_bits, kernel

MAX_TEAM = 12
RUN = 128  # columns multiplied at a time: two blocks of them fit the first cache
_COST_OF_A_GROUP, _COST_OF_A_SUM = 3, 2  # starting a group, and adding it to one member, in columns multiplied


class Groups(NamedTuple):
    """A team's columns, in runs that the same members keep. `keepers` has a bit for each member."""

    columns: np.ndarray
    bounds: np.ndarray
    keepers: np.ndarray


def form_teams(masks: np.ndarray, largest: int) -> list[np.ndarray]:
    """The masks that keep anything, in teams of like sizes. Larger teams multiply less but add up more."""
    sizes = np.count_nonzero(masks, axis=1)
    order = sizes.argsort(kind="stable")[np.count_nonzero(sizes == 0) :]
    costs, starts = np.zeros((2, len(order) + 1), np.int64)
    scratch = np.empty(masks.shape[1], np.int64), np.empty(1 << MAX_TEAM, np.bool_)
    _cheapest_cuts(masks, order, min(largest, MAX_TEAM), *scratch, costs, starts)
    teams, stop = [], len(order)
    while stop:
        teams.append(order[starts[stop] : stop])
        stop = starts[stop]
    return teams


def group_columns(masks: np.ndarray, team: np.ndarray, longest: int = RUN) -> Groups:
    width = masks.shape[1]
    columns, bounds, keepers, of_column = np.zeros((4, width + 1), np.int64)
    count = _group(masks, team, longest, of_column, np.zeros(1 << len(team), np.int64), columns, bounds, keepers)
    return Groups(columns[: bounds[count]], bounds[: count + 1], keepers[:count])


@kernel
def _cheapest_cuts(
    masks: np.ndarray,
    order: np.ndarray,
    largest: int,
    keepers: np.ndarray,
    seen: np.ndarray,
    costs: np.ndarray,
    starts: np.ndarray,
) -> None:
    """costs[i] is the least for the first i masks, and starts[i] is where its last team starts."""
    for start in range(len(order)):
        for size in range(1, min(largest, len(order) - start) + 1):
            mask, cost, stop = masks[order[start + size - 1]], costs[start], start + size
            for pattern in range(1 << size):
                seen[pattern] = False
            for column in range(len(keepers)):
                keepers[column] = (2 * keepers[column] if size > 1 else 0) + mask[column]
                seen[keepers[column]] = True
                cost += keepers[column] > 0
            for pattern in range(1, 1 << size):
                cost += seen[pattern] * (_COST_OF_A_GROUP + _COST_OF_A_SUM * count_bits(pattern))
            if not costs[stop] or cost < costs[stop]:
                costs[stop], starts[stop] = cost, start
            elif cost > 1.3 * costs[stop] - 0.3 * costs[start]:
                break


@kernel
def _group(
    masks: np.ndarray,
    team: np.ndarray,
    longest: int,
    of_column: np.ndarray,
    places: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    keepers: np.ndarray,
) -> int:
    """A counting sort of the columns by their keepers. Returns the number of groups."""
    for column in range(masks.shape[1]):
        for member in range(len(team)):
            of_column[column] |= masks[team[member], column] << member
        places[of_column[column]] += 1
    count = 0
    for pattern in range(1, len(places)):
        left, places[pattern] = places[pattern], bounds[count]
        while left > 0:
            keepers[count], bounds[count + 1] = pattern, bounds[count] + min(left, longest)
            count, left = count + 1, left - longest
    for column in range(masks.shape[1]):
        if of_column[column]:
            columns[places[of_column[column]]] = column
            places[of_column[column]] += 1
    return count
