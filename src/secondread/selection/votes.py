"""From each query's nearest rows to its class. Where rounding could have changed the vote, float64 settles it."""

import numpy as np

from secondread.kernel import kernel
from secondread.selection.lanes import WIDTH, add_product, any_less, broadcast, full, load, store, subtract
from secondread.selection.layout import Layout


def vote(
    X: np.ndarray,
    table: np.ndarray,
    layout: Layout,
    labels: np.ndarray,
    classes: int,
    k: int,
    masks: np.ndarray,
    norms: np.ndarray,
    found: np.ndarray,
    predicted: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """Fills predicted[member, slot, lane], for one of `parts` shares of the slots. `found` has over k ranks."""
    scratch = np.empty(classes, np.int64), np.empty(X.shape[1], np.int64), np.empty(k, np.int64), np.empty(k)
    _vote(X, table, layout, labels, masks, norms, found, predicted, part, parts, *scratch, np.empty(WIDTH, np.float32))


@kernel
def _vote(
    X: np.ndarray,
    table: np.ndarray,
    layout: Layout,
    labels: np.ndarray,
    masks: np.ndarray,
    norms: np.ndarray,
    found: np.ndarray,
    predicted: np.ndarray,
    part: int,
    parts: int,
    votes: np.ndarray,
    columns: np.ndarray,
    best: np.ndarray,
    exact: np.ndarray,
    rough: np.ndarray,
) -> None:
    (source, trained, trains, _, block_of, split_of, tested), k = layout, len(best)
    for member in range(len(masks)):
        kept = 0
        for column in range(masks.shape[1]):
            if masks[member, column]:
                columns[kept], kept = column, kept + 1
        for slot in range(part, len(tested), parts):
            block, split = block_of[slot], split_of[slot]
            for lane in range(WIDTH):
                if not tested[slot, lane]:
                    continue
                row, last = block * WIDTH + lane, found[member, slot, k - 1, 0, lane]
                # A neighbour's squared norm is at most twice the query's plus twice their squared distance.
                doubt = 3e-6 * (3 * norms[member, row] + 2 * abs(last)) + 1e-30
                for label in range(len(votes)):
                    votes[label] = 0
                sure, leader, runner_up = 0, 0, 0
                while sure < k and found[member, slot, sure, 0, lane] < found[member, slot, k, 0, lane] - doubt:
                    votes[labels[int(found[member, slot, sure, 1, lane])]] += 1
                    sure += 1
                for label in range(1, len(votes)):
                    runner_up = max(runner_up, min(votes[label], votes[leader]))
                    leader = label if votes[label] > votes[leader] else leader
                if sure < k and votes[leader] - runner_up <= k - sure:
                    for rank in range(k):
                        exact[rank], best[rank] = np.inf, row
                    reach = last + doubt
                    if found[member, slot, -1, 0, lane] > reach:
                        for rank in range(found.shape[2]):
                            if found[member, slot, rank, 0, lane] <= reach:
                                other = int(found[member, slot, rank, 1, lane])
                                _enter(X, columns, kept, source, row, other, best, exact)
                    else:  # more rows may be as near as those that were found
                        for offered in range(len(table)):
                            total = full(0)
                            for place in range(kept if trains[split, offered] else 0):
                                own = broadcast(table, (block * table.shape[1] + columns[place]) * WIDTH + lane)
                                gaps = subtract(load(table, (offered * table.shape[1] + columns[place]) * WIDTH), own)
                                total = add_product(total, gaps, gaps)
                            limit = 2 * reach * (1 + 1e-7 * kept)
                            if trains[split, offered] and any_less(total, full(limit)):
                                store(rough, 0, total)
                                for i in range(WIDTH):
                                    for _ in range(trained[split, offered * WIDTH + i] if rough[i] < limit else 0):
                                        _enter(X, columns, kept, source, row, offered * WIDTH + i, best, exact)
                    for label in range(len(votes)):
                        votes[label] = 0
                    for rank in range(k):
                        votes[labels[best[rank]]] += 1
                    leader = 0
                    for label in range(len(votes)):
                        leader = label if votes[label] > votes[leader] else leader
                predicted[member, slot, lane] = leader


@kernel
def _enter(
    X: np.ndarray,
    columns: np.ndarray,
    kept: int,
    source: np.ndarray,
    row: int,
    other: int,
    best: np.ndarray,
    exact: np.ndarray,
) -> None:
    """Ranks `other` by its float64 distance, and then by its place in the caller's table."""
    distance, rank = 0.0, len(best)
    for place in range(kept):
        gap = np.float64(X[source[row], columns[place]]) - np.float64(X[source[other], columns[place]])
        distance += gap * gap
    while rank and (
        distance < exact[rank - 1] or (distance == exact[rank - 1] and source[other] < source[best[rank - 1]])
    ):
        rank -= 1
        if rank + 1 < len(best):
            exact[rank + 1], best[rank + 1] = exact[rank], best[rank]
    if rank < len(best):
        exact[rank], best[rank] = distance, other
