"""The features of the texture matrices. Each function takes a stack of matrices, and gives [feature, matrix]."""

from functools import lru_cache

import numpy as np

COOCCURRENCE = (
    "joint_max joint_avg joint_var joint_entr diff_avg diff_var diff_entr sum_avg sum_var sum_entr energy contrast "
    "dissimilarity inv_diff inv_diff_norm inv_diff_mom inv_diff_mom_norm inv_var corr auto_corr clust_tend "
    "clust_shade clust_prom info_corr1 info_corr2"
)
EMPHASES = {
    "rlm": "sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu rlnu_norm r_perc gl_var rl_var rl_entr",
    "szm": "sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu zsnu_norm z_perc gl_var zs_var zs_entr",
    "dzm": "sde lde lgze hgze sdlge sdhge ldlge ldhge glnu glnu_norm zdnu zdnu_norm z_perc gl_var zd_var zd_entr",
    "ngl": "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm dcnu dcnu_norm dc_perc gl_var dc_var dc_entr "
    "dc_energy",
}
TONES = "coarseness contrast busyness complexity strength"
_COARSEST = 1e6


def cooccurrence(pairs: np.ndarray) -> np.ndarray:
    """Matrices without a pair are left out."""
    totals, count = pairs.sum(axis=(1, 2)), pairs.shape[1]
    if not totals.all():
        return cooccurrence(pairs[totals > 0]) if totals.any() else np.zeros((len(COOCCURRENCE.split()), 0))
    p = (pairs + pairs.transpose(0, 2, 1)) / (2.0 * totals[:, None, None])
    flat, marginal, level = p.reshape(len(p), -1), p.sum(axis=2), np.arange(1.0, count + 1)
    by_gap, by_sum = _diagonal_sums(p[:, ::-1])[:, count - 1 :], _diagonal_sums(p)
    by_gap[:, 1:] *= 2
    diff_avg, contrast, *inverses = (by_gap @ _gap_weights(count)).T
    mean, joint, single = marginal @ level, _entropy(flat), _entropy(marginal)
    variance = np.vecdot(marginal, (level - mean[:, None]) ** 2)
    centred = np.arange(2.0, 2 * count + 1) - 2 * mean[:, None]
    second = by_sum * centred * centred
    tendency, shade, prominence = second.sum(axis=1), np.vecdot(second, centred), np.vecdot(second * centred, centred)
    covariance, varied = variance - contrast / 2, variance > 1e-12
    mutual = np.maximum(2 * single - joint, 0)
    return np.array(
        [
            *(flat.max(axis=1), mean, variance, joint),
            *(diff_avg, contrast - diff_avg**2, _entropy(by_gap), 2 * mean, tendency, _entropy(by_sum)),
            *(np.vecdot(flat, flat), contrast, diff_avg, *inverses),
            *(np.where(varied, covariance, 1) / np.where(varied, variance, 1), covariance + mean**2),
            *(
                tendency,
                shade,
                prominence,
                -mutual / np.where(varied, single, np.inf),
                np.sqrt(1 - np.exp(-2 * mutual)),
            ),
        ]
    )


@lru_cache(8)
def _gap_weights(count: int) -> np.ndarray:
    k = np.arange(float(count))
    inverses = 1 / (1 + np.array([k, k / count, k**2, (k / count) ** 2]))
    return np.array([k, k**2, *inverses, np.append(0, k[1:] ** -2)]).T


def _diagonal_sums(p: np.ndarray) -> np.ndarray:
    """Over equal row plus column. Read with rows one shorter, each row starts one place further on."""
    stack, count, _ = p.shape
    wide = np.zeros((stack, count, 2 * count))
    wide[:, :, :count] = p
    return wide.reshape(stack, -1)[:, :-count].reshape(stack, count, -1).sum(axis=1)


def emphases(matrices: np.ndarray, voxels: float | np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """Of counts by grey level and by run length, zone size, distance or dependence: 1, 2 and so on, or `sizes`."""
    totals = matrices.sum(axis=(1, 2))
    p = matrices / totals[:, None, None]
    i, j = np.arange(1.0, p.shape[1] + 1), np.arange(1.0, p.shape[2] + 1) if sizes is None else sizes
    powers = np.array([[0], [-2], [2], [1]])
    across = p @ (j**powers).T
    m, by_level, by_size = (i**powers @ across).transpose(1, 2, 0), across[..., 0], p.sum(axis=1)
    even_levels, even_sizes, flat = np.vecdot(by_level, by_level), np.vecdot(by_size, by_size), p.reshape(len(p), -1)
    return np.array(
        [
            *(m[0, 1], m[0, 2], m[1, 0], m[2, 0], m[1, 1], m[2, 1], m[1, 2], m[2, 2]),
            *(totals * even_levels, even_levels, totals * even_sizes, even_sizes, totals / voxels),
            np.vecdot(by_level, (i - m[3, 0][:, None]) ** 2),
            np.vecdot(by_size, (j - m[0, 3][:, None]) ** 2),
            *(_entropy(flat), np.vecdot(flat, flat)),
        ]
    )


def tones(table: np.ndarray) -> np.ndarray:
    """Of one neighbourhood grey tone difference matrix."""
    if not len(used := np.flatnonzero(table[0])):
        return np.zeros((len(TONES.split()), 0))
    (counts, gaps), level = table[:, used], used + 1.0
    total, apart = counts.sum(), np.abs(level[:, None] - level)
    p = counts / total
    weighted, squares = p * gaps, apart * apart
    busy = np.abs((level * p)[:, None] - level * p).sum()
    if not weighted.any():
        return np.array([[_COARSEST], [0], [0], [0], [0]])
    features = (
        min(1 / weighted.sum(), _COARSEST),
        p @ squares @ p / max(len(p) * (len(p) - 1), 1) * gaps.sum() / total,
        weighted.sum() / busy if busy > 1e-12 else 0,
        2 * weighted @ (apart / (p[:, None] + p)).sum(axis=1) / total,
        2 * p @ squares.sum(axis=1) / gaps.sum(),
    )
    return np.array(features)[:, None]


def _entropy(shares: np.ndarray) -> np.ndarray:
    return 0 - np.vecdot(shares, np.log2(shares + 1e-300))
