"""The diffusion tensor of each voxel, by weighted least squares on the log signal."""

import numpy as np

from secondread.errors import InputError
from secondread.imaging.volumes.gradients import UNWEIGHTED, Gradients
from secondread.kernel import fast_kernel

MAPS = ("fa", "md", "ad", "rd")
_MIN_SIGNAL = 1e-4
_CHUNK = 512  # voxels whose normal equations stay in the cache
_ROW, _COLUMN = np.tril_indices(7)


def tensor_maps(signal: np.ndarray, gradients: Gradients) -> dict[str, np.ndarray]:
    """From [voxel, frame] to FA, and mean, axial and radial diffusivity in mm2/s.

    Each measurement is weighted by its squared signal, as an ordinary fit predicts it. Trace images, or three
    directions at right angles, give the mean diffusivity alone.
    """
    (x, y, z), unit = gradients.bvecs.T, gradients.bvals.max() or 1
    design = (
        np.column_stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, 0 * x])
        * -gradients.bvals[:, None]
        / unit
    )
    design[:, 6] = 1
    if np.linalg.matrix_rank(design, rtol=1e-4) < 7:
        return {"md": _apparent_diffusion(signal, gradients)}
    fitted = (design @ np.linalg.pinv(design)).astype(np.float32)
    products, transposed = (
        np.ascontiguousarray((design[:, _ROW] * design[:, _COLUMN]).T),
        np.ascontiguousarray(design.T),
    )
    maps = np.empty((4, len(signal)))
    for start in range(0, len(signal), _CHUNK):
        logs = np.ascontiguousarray(signal[start : start + _CHUNK].T[gradients.frames], np.float32)
        np.maximum(logs, _MIN_SIGNAL, out=logs)
        logs /= logs.max(axis=0)  # changes only the intercept, and keeps the weights near 1
        np.log(logs, out=logs)
        weights = np.exp(2 * (fitted @ logs))
        tensors = transposed @ (weights * logs.astype(np.float64))
        _solve(products @ weights.astype(np.float64), tensors)
        maps[:, start : start + _CHUNK] = _invariants(tensors)
    maps[1:] /= unit
    return dict(zip(MAPS, maps, strict=True))


def _apparent_diffusion(signal: np.ndarray, gradients: Gradients) -> np.ndarray:
    """Returns the slope of the log signal against the b-value, which is the mean diffusivity if no direction has more
    weight than another."""
    frames, bvals, bvecs = gradients
    weighted = bvecs[bvals > UNWEIGHTED]
    directions = weighted.T @ weighted / len(weighted)
    if np.ptp(bvals) <= UNWEIGHTED or np.abs(directions - np.eye(3) * np.trace(directions) / 3).max() > 0.05:
        raise InputError(
            "A tensor needs an unweighted volume and six independent directions, and an ADC two b-values of trace "
            "images or of three directions at right angles. Check the b-values and vectors."
        )
    centred = bvals - bvals.mean()
    logs = np.log(np.maximum(signal[:, frames], _MIN_SIGNAL), dtype=np.float64)
    return np.maximum(-(logs @ centred) / (centred @ centred), 0)


@fast_kernel
def _solve(normal: np.ndarray, right: np.ndarray) -> None:
    """Gaussian elimination of each voxel's symmetric 7 x 7 system, in place, with the voxels along the rows.

    `normal` holds the lower triangles.
    """
    voxels = right.shape[1]
    for k in range(7):
        pivot = normal[k * (k + 3) // 2]
        for v in range(voxels):
            pivot[v] = 1 / pivot[v] if pivot[v] > 1e-14 else 0  # a direction that no measurement informs stays 0
        for i in range(k + 1, 7):
            below = normal[i * (i + 1) // 2 + k]
            for j in range(k + 1, i + 2):
                target = normal[i * (i + 1) // 2 + j] if j <= i else right[i]
                source = normal[j * (j + 1) // 2 + k] if j <= i else right[k]
                for v in range(voxels):
                    target[v] -= below[v] * pivot[v] * source[v]
    for k in range(6, -1, -1):
        unknown, pivot = right[k], normal[k * (k + 3) // 2]
        for i in range(k + 1, 7):
            below, known = normal[i * (i + 1) // 2 + k], right[i]
            for v in range(voxels):
                unknown[v] -= below[v] * known[v]
        for v in range(voxels):
            unknown[v] *= pivot[v]


@fast_kernel
def _invariants(tensors: np.ndarray) -> np.ndarray:
    """FA, MD, AD and RD, from the eigenvalues in closed form (Smith 1961) with negative ones set to 0."""
    maps = np.empty((4, tensors.shape[1]))
    for v in range(tensors.shape[1]):
        mean = (tensors[0, v] + tensors[1, v] + tensors[2, v]) / 3
        a, b, c = tensors[0, v] - mean, tensors[1, v] - mean, tensors[2, v] - mean
        d, e, f = tensors[3, v], tensors[4, v], tensors[5, v]
        spread = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6)
        determinant = a * b * c + 2 * d * e * f - a * f * f - b * e * e - c * d * d
        cosine = np.cos(np.arccos(min(max(determinant / (2 * spread**3 + 1e-300), -1.0), 1.0)) / 3)
        sine = np.sqrt(3 * max(1 - cosine * cosine, 0.0))
        first = max(mean + 2 * spread * cosine, 0.0)
        second, third = max(mean + spread * (sine - cosine), 0.0), max(mean - spread * (sine + cosine), 0.0)
        differences = (first - second) ** 2 + (first - third) ** 2 + (second - third) ** 2
        maps[0, v] = np.sqrt(differences / (2 * (first**2 + second**2 + third**2))) if first > 1e-9 else 0.0
        maps[1, v], maps[2, v], maps[3, v] = (first + second + third) / 3, first, (second + third) / 2
    return maps
