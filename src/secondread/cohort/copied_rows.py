"""Finding the rows of a feature table that were made from other rows: copies, near copies and SMOTE's blends.

Every test asks how likely strangers would be to agree as closely, so a table of a few coarse columns has no copies.
docs/cohorts.md describes the rules.
"""

from itertools import chain, compress

import numpy as np
from scipy.special import gammaincc

from secondread.cohort.duplicates import Pair, equal_pairs
from secondread.cohort.neighbours import ALL_COMPARED, blocks, nearest_rows, squared_distances

_FALSE_MATCHES = 0.001  # expected in a table of strangers
_MOST_COLUMNS = 128
_FEWEST_COLUMNS = 3
_NEIGHBOURS = 16
_TRIMMED = 0.1  # the proportion of a pair's cells that may differ freely
_CLOSE = 0.2  # of the usual distance to a row's last neighbour
_KNOTS = 33  # quantiles that a column's distribution is summarised by
_PART = 512  # rows of a large table that are compared with one another
_ENDS, _FAR_ENDS = 8, 96  # neighbours that are tried as the near and the far end of a blend
_ON_THE_LINE = 0.05  # of the distance to the nearer end
_FEWEST_ROUGH = 6  # rows that are each in doubt, and together are not
_MOSTLY = 0.6  # of a blend's cells lie on its line; the others may be whole numbers, or rounded


def duplicate_rows(table: np.ndarray) -> list[Pair]:
    """Returns enough pairs to join the rows that are equal, or equal but for rounding, noise or a few cells."""
    equal = equal_pairs(row.tobytes() for row in np.nan_to_num(table, nan=np.inf) + 0.0)
    distinct = np.setdiff1d(np.arange(len(table)), [later for _, later in equal])
    values = _telling_columns(table, distinct)
    near = [(int(distinct[a]), int(distinct[b])) for a, b in {*_rounded_copies(values), *_near_copies(values)}]
    return sorted(near + (equal if equal and _equality_is_telling(table) else []))


def blended_rows(table: np.ndarray) -> dict[int, Pair]:
    """Returns each row that lies on the straight line between two others, as SMOTE's rows do, with those two."""
    blends: dict[int, Pair] = {}
    rows = np.arange(len(table))
    # A quick search shows whether there are any. As blends crowd round their originals and hide them, thorough ones
    # then follow among the rows that are left.
    while found := _blends(_telling_columns(table, rows), thorough=bool(blends) and len(rows) <= ALL_COMPARED):
        blends |= {int(rows[row]): (int(rows[a]), int(rows[b])) for row, (a, b) in found.items()}
        rows = np.delete(rows, list(found))
    return blends


def count_rough_blends(table: np.ndarray) -> int:
    """Returns how many rows lie nearly between two others, if far more do than chance allows, and otherwise 0.

    Rounding moves a blend off its line. Then no single row is beyond doubt, but their number is.
    """
    values = _telling_columns(table, np.flatnonzero(np.isnan(table).sum(axis=1) <= _TRIMMED * table.shape[1]))
    if min(values.shape) <= _FEWEST_COLUMNS:
        return 0
    scaled = np.nan_to_num(_scaled(values))
    rows = next(blocks(scaled, ALL_COMPARED))
    middle, first, second = scaled[rows[_straightest(scaled[rows], _ENDS, _FAR_ENDS)].T]
    arms = first - middle, second - middle
    lengths = np.linalg.norm(arms, axis=2)
    sines = np.sqrt(np.maximum(1 - (np.sum(arms[0] * arms[1], axis=1) / lengths.prod(axis=0)) ** 2, 0))
    # On a coarse grid, strangers can lie exactly on a line.
    sines = np.maximum(sines, np.linalg.norm(_chance_ties(values)) / lengths.min(axis=0, initial=np.inf))
    spreads = np.linalg.svd(scaled[rows], compute_uv=False)
    # Rows that differ in only a few columns have only as many directions in which to stray from a line.
    free = np.arange(1, len(spreads)) < np.count_nonzero(first != second, axis=1)[:, None]
    chances = np.minimum(sines[:, None] * spreads[0] / (spreads[1:] + 1e-9), 1).prod(axis=1, where=free)
    expected, counts = np.sort(chances) * len(rows) * _ENDS * _FAR_ENDS, np.arange(1, len(chances) + 1)
    count = int(counts[expected < 0.01 * counts].max(initial=0))
    return count if count >= max(_FEWEST_ROUGH, len(rows) / 50) else 0


def _blends(values: np.ndarray, thorough: bool) -> dict[int, Pair]:
    if min(values.shape) <= _FEWEST_COLUMNS:
        return {}
    scaled = np.nan_to_num(_scaled(values))  # a blend keeps its line under any linear scaling
    near, far = (4 * _ENDS, len(values)) if thorough else (_ENDS, _FAR_ENDS)
    triples = np.vstack([rows[_straightest(scaled[rows], near, far)] for rows in blocks(scaled, _PART)])
    if not len(triples):
        return {}
    middle, first, second = (values[rows] for rows in triples.T)
    with np.errstate(all="ignore"):
        positions = (middle - first) / (second - first)
        informative = np.isfinite(positions)
        position = np.ma.median(np.ma.masked_invalid(positions), axis=1, keepdims=True).filled(0)
        errors = np.abs(positions - position) / np.minimum(position, 1 - position)
    errors = np.where(informative & (errors >= 0), errors, np.inf)
    usual = np.sort(errors, axis=1)[np.arange(len(errors)), (_MOSTLY * informative.sum(axis=1)).astype(int)]
    # Strangers lie on a line in a column about as often as its error is large, or as its coarse values make likely.
    # One column only sets the position.
    by_column = np.where(errors < _ON_THE_LINE, np.clip(errors, 4 * _chance_ties(values), 1), 1)
    by_column = np.log(np.sort(by_column, axis=1)[:, 1:]).sum(axis=1)
    # Correlated columns agree together, so the same is asked of the table's principal directions.
    spreads = np.linalg.svd(scaled[:: 1 + len(scaled) // 500], compute_uv=False)
    by_direction = np.log(np.minimum(4 * (usual[:, None] + 1e-6) * spreads[0] / (spreads[1:] + 1e-9), 1)).sum(axis=1)
    unlikely = np.maximum(by_column, by_direction) < np.log(_FALSE_MATCHES / (len(values) * near * far))
    found = unlikely & (usual < _ON_THE_LINE)
    return {row: (a, b) for row, a, b in triples[found].tolist()}


def _equality_is_telling(table: np.ndarray) -> bool:
    chance = len(table) ** 2 / 2
    for column in table.T:
        chance *= np.sum((np.unique(column, return_counts=True)[1] / len(table)) ** 2)
        if chance < 0.01:
            return True
    return False


def _telling_columns(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the rows' values in the columns that vary or, of a wide table, in a sample of the finest ones."""
    if len(rows) < 2:
        return table[rows, :0]
    order = np.random.default_rng(0).permutation(table.shape[1])[: 8 * _MOST_COLUMNS]
    values = table[np.ix_(rows[:: 1 + len(rows) // 500], order)]
    ties = _tie_rates(values) + np.isnan(values).mean(axis=0)
    kept = order[np.argsort(ties > 0.25, kind="stable")][: 2 * _MOST_COLUMNS]
    values = table[np.ix_(rows, kept)].astype(np.float64)
    return values[:, np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))[:_MOST_COLUMNS]]


def _scaled(values: np.ndarray) -> np.ndarray:
    """Centres each column, and divides it by its mean absolute deviation, which a few outliers cannot set."""
    centred = values - np.nanmean(values, axis=0)
    return centred / np.nanmean(np.abs(centred), axis=0)


def _tie_rates(values: np.ndarray) -> np.ndarray:
    """Returns, for each column, how often two rows have the same value."""
    ranked, places = np.sort(values, axis=0), np.arange(len(values))[:, None]
    starts = np.maximum.accumulate(places * (ranked != np.roll(ranked, 1, axis=0)), axis=0)
    return (2 * (places - starts).sum(axis=0) + 1) / len(values) ** 2


def _chance_ties(values: np.ndarray) -> np.ndarray:
    """Returns, for each column, how often two strangers have the same value.

    Where ties are so rare that copies may account for them, the column's finest step decides.
    """
    rates, steps = _tie_rates(values), np.diff(np.sort(_scaled(values), axis=0), axis=0)
    finest = np.min(steps, axis=0, where=steps > 0, initial=1) / 3
    return np.where(rates > 3 / len(values), rates, np.minimum(rates, finest))


def _rounded_copies(values: np.ndarray) -> list[Pair]:
    """Pairs each row that has fewer digits than others with a row that rounds to it."""
    values, pairs = np.nan_to_num(values), list[Pair]()
    magnitudes = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=np.abs(values) > 1e-100))
    # Decimal places first, and then significant digits.
    for places in chain(range(7), (digits - 1 - magnitudes for digits in range(2, 7))):
        exact = values * 10.0**places
        rounded = np.rint(exact) + 0.0
        coarse = (np.abs(exact - rounded) < 1e-6).all(axis=1)
        if coarse.any() and not coarse.all():
            copies = {rounded[row].tobytes(): row for row in np.flatnonzero(coarse).tolist()}
            found = ((row, copies.get(rounded[row].tobytes())) for row in np.flatnonzero(~coarse).tolist())
            matches = [(min(row, copy), max(row, copy)) for row, copy in found if copy is not None]
            # A match counts if strangers would seldom have its values, which are common in a row of zeros or gaps.
            rows = [first for first, _ in matches]
            shares = [
                np.searchsorted(s, c[rows], "right") - np.searchsorted(s, c[rows])
                for c, s in zip(rounded.T, np.sort(rounded.T), strict=True)
            ]
            chances = np.maximum(np.prod(np.divide(shares, len(values)), axis=0), _tie_rates(rounded).prod())
            unlikely = coarse.sum() * np.sum(~coarse) * chances < (
                0.001 if len(matches) < _FEWEST_ROUGH else 0.1 * len(matches)
            )
            pairs += compress(matches, unlikely)
    return pairs


def _near_copies(values: np.ndarray) -> list[Pair]:
    """Pairs the rows that are far closer to one another than rows usually are to their neighbours."""
    count, width = values.shape
    if width < _FEWEST_COLUMNS or count < 4:
        return []
    # A pair must be close both in quantiles, which part the many small values of a skewed column, and in linear
    # units, which part rows that are merely extreme in the same columns.
    quantiles, linear = np.column_stack([_quantiles(column) for column in values.T]), _scaled(values).astype(np.float32)
    filled, neighbours = np.nan_to_num(quantiles - 0.5), min(_NEIGHBOURS, count // 2)
    pairs, middle, last = [_sorted_neighbours(filled)], np.empty(count, int), np.empty(count, int)
    for rows in blocks(filled, _PART):
        nearest = rows[nearest_rows(squared_distances(filled[rows]), neighbours)]
        middle[rows], last[rows] = nearest[:, neighbours // 2 - 1], nearest[:, -1]
        pairs.append(np.column_stack([np.repeat(rows, neighbours - 1), nearest[:, :-1].ravel()]))
    reach = _trimmed_distance(quantiles, quantiles[last])
    reach = np.minimum(reach, np.median(reach))
    linear_reach = np.median(_trimmed_distance(linear, linear[last]))
    # The fewer dimensions the rows really span, the closer strangers come. Twice as many neighbours lie within
    # 2 ** (1 / dimensions) times the distance.
    inner, outer = (np.linalg.norm(filled - filled[rows], axis=1) + 1e-9 for rows in (middle, last))
    per_dimension = np.median(np.log2(outer / inner))

    codes, ties = np.unique(np.sort(np.vstack(pairs), axis=1) @ [count, 1]), _chance_ties(values)

    def within(closeness: float, false_matches: float) -> list[Pair]:
        ratio, found = min(closeness, (false_matches / (count * neighbours)) ** per_dimension), list[Pair]()
        for chunk in np.array_split(codes, 1 + len(codes) // ALL_COMPARED):
            a, b = np.divmod(chunk, count)
            close = _trimmed_distance(quantiles[a], quantiles[b]) < ratio * np.minimum(reach[a], reach[b])
            a, b = a[close], b[close]
            # Fisher's method joins the chances that strangers are as close in each column, which coarse ones raise.
            chances = np.nan_to_num(2 * np.abs(quantiles[a] - quantiles[b]) + ties, nan=1).clip(max=1)
            close = gammaincc(width, -np.log(chances).sum(axis=1)) * count**2 / 2 < false_matches
            close &= _trimmed_distance(linear[a], linear[b]) < closeness * linear_reach
            found += zip(a[close].tolist(), b[close].tolist(), strict=True)
        return found

    # In a table that is known to have many copies, missing one does more harm than joining two strangers.
    certain = within(_CLOSE, _FALSE_MATCHES)
    return within(2 * _CLOSE, 1) if len(certain) >= max(3, count / 50) else certain


def _quantiles(column: np.ndarray) -> np.ndarray:
    """Maps a column to between 0 and 1. Unlike ranks, this leaves close values close."""
    known = np.sort(column[~np.isnan(column)])
    knots = known[np.linspace(0, len(known) - 1, _KNOTS).astype(int)]
    distinct, first, counts = np.unique(knots, return_index=True, return_counts=True)
    return np.interp(column, distinct, (first + (counts - 1) / 2) / (_KNOTS - 1)).astype(np.float32)


def _trimmed_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns each pair's largest difference, but for a tenth of the cells and those that either row lacks."""
    differences = np.sort(np.abs(first - second), axis=1)
    kept = np.floor((1 - _TRIMMED) * np.sum(~np.isnan(differences), axis=1))
    return np.where(kept > 0, differences[np.arange(len(kept)), kept.astype(int) - 1], np.inf)


def _sorted_neighbours(values: np.ndarray) -> np.ndarray:
    """Pairs the rows that are equal in half of the columns. In a narrow table, one changed cell takes a copy far."""
    weights = np.asarray(np.random.default_rng(0).standard_normal(values.shape[1]))
    orders = (np.argsort(values[:, half::2] @ weights[half::2], kind="stable") for half in (0, 1))
    return np.vstack([np.column_stack([order[:-1], order[1:]]) for order in orders])


def _straightest(values: np.ndarray, near_ends: int, far_ends: int) -> np.ndarray:
    """Returns triples of a row and the two others that it lies most nearly between, where that is very nearly."""
    squares = squared_distances(values)
    rows, far = np.arange(len(values)), nearest_rows(squares, min(far_ends, len(values) - 1))
    to_far = np.take_along_axis(squares, far, axis=1)
    lengths = np.sqrt(np.where(to_far > 1e-9, to_far, np.inf))  # a copy of the row is no end
    straightest, triples = np.full(len(values), -0.9), np.column_stack([rows] * 3)
    for rank, near in enumerate(far.T[:near_ends]):
        between = squares[near[:, None], far]
        between[:, rank] = 0
        cosines = (to_far[:, [rank]] + to_far - between) / (2 * lengths[:, [rank]] * lengths)
        best = cosines.argmin(axis=1)
        better = cosines[rows, best] < straightest
        straightest[better] = cosines[rows, best][better]
        triples[better, 1:] = np.column_stack([near, far[rows, best]])[better]
    return triples[straightest < -0.9]
