"""The least ellipsoid round some points, by Khachiyan's method with the away steps of Todd and Yildirim (2007)."""

import numpy as np

from secondread.kernel import fast_kernel

_TOLERANCE = 1e-3


def enclosing_ellipsoid(points: np.ndarray) -> np.ndarray:
    """Its semi-axes. `points` has a row for each axis."""
    lifted = np.ones((4, points.shape[1]))
    weights, lifted[:3] = lifted[3] / points.shape[1], points
    inverse = np.linalg.inv((lifted * weights) @ lifted.T)
    _balance(lifted, weights, inverse, (lifted * (inverse @ lifted)).sum(axis=0), np.empty(4))
    centred = lifted[:3] - (lifted[:3] @ weights)[:, None]
    return np.sqrt(3 * np.linalg.eigvalsh((centred * weights) @ centred.T))


@fast_kernel
def _balance(
    lifted: np.ndarray, weights: np.ndarray, inverse: np.ndarray, reach: np.ndarray, turned: np.ndarray
) -> None:
    """Moves weight to the point farthest out, or from the one farthest in, until every `reach` that counts is 4."""
    for _ in range(100_000):
        far, near, most, least = 0, 0, 0.0, 5.0
        for i in range(len(reach)):
            if reach[i] > most:
                far, most = i, reach[i]
            if reach[i] < least and weights[i] > 1e-14:
                near, least = i, reach[i]
        if max(most - 4, 4 - least) < 4 * _TOLERANCE:
            return
        point, own = (far, most) if most - 4 > 4 - least else (near, least)
        step = max((own - 4) / (4 * max(own - 1, 1e-12)), weights[point] / (weights[point] - 1))
        grown, damped = 1 / (1 - step), step / (1 - step + step * own)
        for a in range(4):
            turned[a] = 0
            for b in range(4):
                turned[a] += inverse[a, b] * lifted[b, point]
        for a in range(4):
            for b in range(4):
                inverse[a, b] = grown * (inverse[a, b] - damped * turned[a] * turned[b])
        x, y, z, one = turned[0], turned[1], turned[2], turned[3]
        for i in range(len(reach)):
            along = x * lifted[0, i] + y * lifted[1, i] + z * lifted[2, i] + one
            reach[i] = grown * (reach[i] - damped * along * along)
            weights[i] *= 1 - step
        weights[point] += step
