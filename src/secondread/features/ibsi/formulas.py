"""The features of the texture matrices. Each function takes a stack of matrices, and gives [matrix, feature].

Empty matrices are left out.
"""

import math

import numpy as np

from secondread.kernel import kernel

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
    """`pairs` counts them one way round."""
    out = np.zeros((len(pairs), 25))
    return out[: _cooccurrence(pairs, np.zeros((len(pairs), 3, 2 * pairs.shape[1])), out)]


def emphases(matrices: np.ndarray, voxels: float, sizes: np.ndarray | None = None) -> np.ndarray:
    """Of counts by grey level and by run length, zone size, distance or dependence: 1, 2 and so on, or `sizes`."""
    out, sizes = np.zeros((len(matrices), 17)), np.arange(1.0, matrices.shape[2] + 1) if sizes is None else sizes
    _emphases(matrices, float(voxels), sizes, np.zeros((len(matrices), len(sizes))), out)
    return out


def tones(table: np.ndarray) -> np.ndarray:
    """Of one neighbourhood grey tone difference matrix."""
    out = np.zeros((1, 5))
    return out[: _tones(table[0], table[1], out[0])]


@kernel
def _information(p: float) -> float:
    return -p * math.log2(p) if p > 0 else 0.0


@kernel
def _cooccurrence(stack: np.ndarray, spare: np.ndarray, out: np.ndarray) -> int:
    count, done = stack.shape[1], 0
    for pairs in stack:
        total = 0
        for one in pairs.ravel():
            total += 2 * one
        if not total:
            continue
        by_level, by_gap, by_sum, f = spare[done, 0], spare[done, 1], spare[done, 2], out[done]
        done += 1
        top = joint = energy = mean = variance = single = 0.0
        for i in range(count):
            for j in range(i + 1):
                if pairs[i, j] + pairs[j, i]:
                    p, cells = (pairs[i, j] + pairs[j, i]) / total, 1 if i == j else 2
                    top, joint, energy = max(top, p), joint + cells * _information(p), energy + cells * p * p
                    by_level[i] += p
                    by_level[j] += (cells - 1) * p
                    by_gap[i - j] += cells * p
                    by_sum[i + j] += cells * p
        for i in range(count):
            mean, single = mean + (i + 1) * by_level[i], single + _information(by_level[i])
        for k in range(count):
            variance += (k + 1 - mean) ** 2 * by_level[k]
            p = by_gap[k]
            f[4] += k * p
            f[6] += _information(p)
            f[11] += k * k * p
            f[13] += p / (1 + k)
            f[14] += p / (1 + k / count)
            f[15] += p / (1 + k * k)
            f[16] += p / (1 + (k / count) ** 2)
            f[17] += p / (k * k) if k else 0
        for k in range(2 * count - 1):
            p, gap = by_sum[k], k + 2 - 2 * mean
            f[9] += _information(p)
            f[20] += gap**2 * p
            f[21] += gap**3 * p
            f[22] += gap**4 * p
        covariance, mutual = variance - f[11] / 2, max(2 * single - joint, 0.0)
        f[0], f[1], f[2], f[3], f[5], f[7] = top, mean, variance, joint, f[11] - f[4] ** 2, 2 * mean
        f[8], f[10], f[12], f[19], f[24] = (
            f[20],
            energy,
            f[4],
            covariance + mean**2,
            math.sqrt(-math.expm1(-2 * mutual)),
        )
        f[18], f[23] = (covariance / variance, -mutual / single) if variance > 1e-12 else (1.0, 0.0)
    return done


@kernel
def _emphases(stack: np.ndarray, voxels: float, sizes: np.ndarray, spare: np.ndarray, out: np.ndarray) -> None:
    for number in range(len(stack)):
        matrix, by_size, f, total = stack[number], spare[number], out[number], 0
        for one in matrix.ravel():
            total += one
        level_mean = size_mean = 0.0
        for row in range(len(matrix)):
            i, share, small, large = row + 1.0, 0.0, 0.0, 0.0
            for column in range(len(sizes)):
                if matrix[row, column]:
                    p, j = matrix[row, column] / total, sizes[column]
                    share, small, large, size_mean = (
                        share + p,
                        small + p / (j * j),
                        large + p * j * j,
                        size_mean + p * j,
                    )
                    by_size[column] += p
                    f[15] += _information(p)
                    f[16] += p * p
            level_mean += share * i
            sums = (small, large, share / i**2, share * i**2, small / i**2, small * i**2, large / i**2, large * i**2)
            for place in range(len(sums)):
                f[place] += sums[place]
            f[9] += share * share
        for column in range(len(sizes)):
            f[11] += by_size[column] ** 2
            f[14] += by_size[column] * (sizes[column] - size_mean) ** 2
        f[8], f[10], f[12], f[13] = total * f[9], total * f[11], total / voxels, max(f[3] - level_mean**2, 0.0)


@kernel
def _tones(counts: np.ndarray, gaps: np.ndarray, out: np.ndarray) -> int:
    total = all_gaps = weighted = used = contrast = busy = complexity = strength = 0.0
    for i in range(len(counts)):
        total, all_gaps, used = total + counts[i], all_gaps + gaps[i], used + (counts[i] > 0)
    for i in range(len(counts)):
        p = counts[i] / total
        weighted += p * gaps[i]
        for j in range(i if p > 0 else 0):
            if counts[j]:
                q = counts[j] / total
                contrast += 2 * p * q * (i - j) ** 2
                busy += 2 * abs((i + 1) * p - (j + 1) * q)
                complexity += 2 * (i - j) * (p * gaps[i] + q * gaps[j]) / (p + q)
                strength += 2 * (p + q) * (i - j) ** 2
    out[0] = min(1 / weighted, _COARSEST)
    if all_gaps:
        out[1], out[3], out[4] = (
            contrast / (used * (used - 1)) * all_gaps / total,
            complexity / total,
            strength / all_gaps,
        )
        out[2] = weighted / busy if busy > 1e-12 else 0
    return int(total > 0)
