"""The morphological features. The mesh is never built: what is needed of it is summed over its cubes' 256 patterns."""

import math
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull
from skimage.measure import marching_cubes

from secondread.features.ibsi.ellipsoid import enclosing_ellipsoid
from secondread.features.ibsi.survey import survey
from secondread.kernel import fast_kernel, kernel


def morphology(
    shape: np.ndarray, voxels: np.ndarray, inside: np.ndarray, spacing: np.ndarray, shear: np.ndarray | None = None
) -> dict[str, float]:
    """`shape` is the morphological mask, cut to its bounding box. `voxels` and the intensity mask share its grid."""
    volume, area = mesh_measures(shape, spacing, shear)
    axes = np.diag(spacing) if shear is None else shear * spacing  # from indices to millimetres
    moments, masses, outermost = survey(shape, voxels, inside)
    count, middle = moments[0, 0], moments[0, 1:] / moments[0, 0]
    covariance = axes @ (moments[1:, 1:] - middle[:, None] * moments[0, 1:]) @ axes.T / (count - 1)
    variances, directions = np.linalg.eigh(covariance)
    least, minor, major = 4 * np.sqrt(np.where(variances > 1e-12 * variances[-1], variances, 0))
    hull = ConvexHull(outermost @ axes.T, qhull_options="QJ Q5")  # nudging by 1e-10 is faster than merging facets
    corners = np.ascontiguousarray(hull.points[np.bincount(hull.simplices.ravel()).nonzero()].T)  # [axis, corner]
    aligned = spacing * shape.shape if shear is None else np.ptp(corners, axis=1)
    # A flat region's ellipsoid has the thickness of its voxels.
    thinnest = np.sqrt((directions**2).T @ spacing**2 / 12)
    semi_axes = np.where([least, minor, major], [least / 2, minor / 2, major / 2], 2 * thinnest)
    bounds = {
        "aabb": _box(aligned),
        "ombb": min(_box(np.ptp(directions.T @ corners, axis=1)), _box(aligned)),
        "aee": _ellipsoid(semi_axes),
        "mvee": _ellipsoid(enclosing_ellipsoid(corners)),
        "conv_hull": (hull.volume, hull.area),
    }
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    found = {
        "volume": volume,
        "vol_approx": count * spacing.prod(),
        "area_mesh": area,
        "av": area / volume,
        "comp_1": volume / math.sqrt(math.pi * area**3),
        "comp_2": sphericity**3,
        "sph_dispr": 1 / sphericity,
        "sphericity": sphericity,
        "asphericity": 1 / sphericity - 1,
        "com": math.hypot(*axes @ (masses[1:] / masses[0] - middle)) if masses[0] else 0.0,
        "diam": _diameter(corners),
        "pca_maj_axis": major,
        "pca_min_axis": minor,
        "pca_least_axis": least,
        "pca_elongation": minor / major,
        "pca_flatness": least / major,
    }
    for name, (bound_volume, bound_area) in bounds.items():
        found |= {f"vol_dens_{name}": volume / bound_volume, f"area_dens_{name}": area / bound_area}
    found["integ_int"] = volume * masses[0] / np.count_nonzero(inside)
    return {f"morph_{name}": value for name, value in found.items()}


def mesh_measures(shape: np.ndarray, spacing: np.ndarray, shear: np.ndarray | None = None) -> tuple[float, float]:
    """The volume and area of the marching cubes mesh, halfway between the voxels inside and outside."""
    patterns = np.zeros(np.add(shape.shape, 2), np.uint8)
    patterns[1:-1, 1:-1, 1:-1] = shape
    patterns = patterns[:-1] + patterns[1:] * np.uint8(16)
    patterns = patterns[:, :-1] + patterns[:, 1:] * np.uint8(4)
    patterns = (patterns[:, :, :-1] + patterns[:, :, 1:] * np.uint8(2)).ravel()
    owners, normals, depths = _triangles()
    counts, layers = sums = np.zeros((2, 256), np.int64)
    _tally(patterns.reshape(len(shape) + 1, -1), sums)
    # By the divergence theorem, the volume is the flux of the first coordinate.
    volume = abs(normals[:, 0] @ (layers[owners] + counts[owners] * depths)) * spacing.prod()
    areas = normals * (spacing.prod() / spacing)
    areas = areas if shear is None else areas @ np.linalg.inv(shear)
    return volume, counts[owners] @ np.sqrt(np.einsum("ij,ij->i", areas, areas))


@kernel
def _tally(patterns: np.ndarray, sums: np.ndarray) -> None:
    """How often each pattern that the surface cuts occurs, and the sum of its first coordinates."""
    for layer in range(len(patterns)):
        for pattern in patterns[layer]:
            if 0 < pattern < 255:
                sums[0, pattern] += 1
                sums[1, pattern] += layer


@fast_kernel
def _diameter(corners: np.ndarray) -> float:
    x, y, z, longest = corners[0], corners[1], corners[2], 0.0
    for i in range(len(x)):
        for j in range(i):
            longest = max(longest, (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2)
    return longest**0.5


@cache
def _triangles() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every triangle of every pattern of a unit cube: that pattern, its area as a vector, and its mean first
    coordinate."""
    owners, corners = [], []
    for pattern in range(1, 255):
        cube = (pattern >> np.arange(8) & 1).reshape(2, 2, 2).astype(np.float32)
        vertices, faces, *_ = marching_cubes(cube, 0.5, method="lorensen")
        owners += [pattern] * len(faces)
        corners.append(vertices[faces].astype(np.float64))
    a, b, c = np.concatenate(corners).transpose(1, 0, 2)
    return np.array(owners), np.cross(b - a, c - a) / 2, (a + b + c)[:, 0] / 3


def _box(sides: np.ndarray) -> tuple[float, float]:
    a, b, c = sides.tolist()
    return a * b * c, 2 * (a * b + b * c + c * a)


def _ellipsoid(semi_axes: np.ndarray) -> tuple[float, float]:
    """The area is by IBSI's series, which its reference values follow. The true area is a few per cent larger."""
    c, b, a = sorted(semi_axes.tolist())
    first, second = 1 - (b / a) ** 2, 1 - (c / a) ** 2
    series, before, term = 0.0, 0.0, 1.0
    for n in range(21):  # Legendre's recurrence, for each polynomial times its power of alpha beta
        series += term / (1 - 4 * n * n)
        before, term = term, ((2 * n + 1) * (first + second) / 2 * term - n * first * second * before) / (n + 1)
    return 4 / 3 * math.pi * a * b * c, 4 * math.pi * a * b * series
