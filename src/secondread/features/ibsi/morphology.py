"""The morphological features. The mesh is never built: what is needed of it is summed over its cubes' 256 patterns."""

import math
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from scipy.special import eval_legendre
from skimage.measure import marching_cubes

from secondread.features.ibsi.ellipsoid import enclosing_ellipsoid


def morphology(shape: np.ndarray, voxels: np.ndarray, inside: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    """`shape` is the morphological mask, cut to its bounding box. `voxels` and the intensity mask share its grid."""
    volume, area = mesh_measures(shape, spacing)
    count, centre, covariance = _moments(shape, spacing)
    variances, directions = np.linalg.eigh(covariance)
    least, minor, major = 4 * np.sqrt(np.where(variances > 1e-12 * variances[-1], variances, 0))
    hull = ConvexHull(_outermost(shape) * spacing)
    corners = hull.points[hull.vertices]
    aligned = spacing * shape.shape
    # A flat region's ellipsoid has the thickness of its voxels.
    thinnest = np.sqrt((directions**2).T @ spacing**2 / 12)
    semi_axes = np.where([least, minor, major], [least / 2, minor / 2, major / 2], 2 * thinnest)
    bounds = {
        "aabb": _box(aligned),
        "ombb": min(_box(np.ptp(corners @ directions, axis=0)), _box(aligned)),
        "aee": _ellipsoid(semi_axes),
        "mvee": _ellipsoid(enclosing_ellipsoid(corners)),
        "conv_hull": (hull.volume, hull.area),
    }
    masses = np.where(inside, voxels, 0)
    plane = masses.sum(axis=2)
    profiles, total = (plane.sum(axis=1), plane.sum(axis=0), masses.sum(axis=(0, 1))), plane.sum()
    weighted = np.array([one @ np.arange(len(one)) for one in profiles]) * spacing / total if total else centre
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
        "com": math.dist(centre, weighted),
        "diam": math.sqrt(pdist(corners, "sqeuclidean").max()),
        "pca_maj_axis": major,
        "pca_min_axis": minor,
        "pca_least_axis": least,
        "pca_elongation": minor / major,
        "pca_flatness": least / major,
    }
    for name, (bound_volume, bound_area) in bounds.items():
        found |= {f"vol_dens_{name}": volume / bound_volume, f"area_dens_{name}": area / bound_area}
    found["integ_int"] = volume * total / np.count_nonzero(inside)
    return {f"morph_{name}": value for name, value in found.items()}


def mesh_measures(shape: np.ndarray, spacing: np.ndarray) -> tuple[float, float]:
    """The volume and area of the marching cubes mesh, halfway between the voxels inside and outside."""
    patterns = np.zeros(np.add(shape.shape, 2), np.uint8)
    patterns[1:-1, 1:-1, 1:-1] = shape
    patterns = patterns[:-1] + patterns[1:] * np.uint8(16)
    patterns = patterns[:, :-1] + patterns[:, 1:] * np.uint8(4)
    patterns = (patterns[:, :, :-1] + patterns[:, :, 1:] * np.uint8(2)).ravel()
    cut = np.flatnonzero(patterns + np.uint8(1) > 1)  # neither 0 nor 255
    owners, normals, depths = _triangles()
    counts = np.bincount(patterns[cut], minlength=256)[owners]
    layers = np.bincount(patterns[cut], cut // (len(patterns) // (len(shape) + 1)), 256)[owners]
    # By the divergence theorem, the volume is the flux of the first coordinate.
    volume = abs(normals[:, 0] @ (layers + counts * depths)) * spacing.prod()
    return volume, counts @ np.linalg.norm(normals * (spacing.prod() / spacing), axis=1)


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


def _moments(shape: np.ndarray, spacing: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """The voxels' count, centre and sample covariance, from the mask's three projections."""
    planes = {pair: shape.view(np.uint8).sum(axis=3 - sum(pair), dtype=np.int32) for pair in ((0, 1), (0, 2), (1, 2))}
    profiles = planes[0, 1].sum(axis=1), planes[0, 1].sum(axis=0), planes[0, 2].sum(axis=0)
    count = int(profiles[0].sum())
    centre = np.array([one @ np.arange(len(one)) for one in profiles]) * spacing / count
    gaps = [np.arange(size) * step - middle for size, step, middle in zip(shape.shape, spacing, centre, strict=True)]
    covariance = np.diag([one @ gap**2 for one, gap in zip(profiles, gaps, strict=True)])
    for (i, j), plane in planes.items():
        covariance[i, j] = covariance[j, i] = gaps[i] @ plane @ gaps[j]
    return count, centre, covariance / (count - 1)


def _outermost(shape: np.ndarray) -> np.ndarray:
    """The mesh's vertices that can be on its convex hull: those of voxels that end all three of their rows."""
    rows = shape.any(axis=2)
    ends = [(shape.argmax(a), shape.shape[a] - 1 - np.flip(shape, a).argmax(a)) for a in range(3)]
    x, y = np.tile(np.nonzero(rows), 2)
    voxels = np.column_stack([x, y, np.concatenate([end[rows] for end in ends[2]])])
    sides = np.array([[end[tuple(np.delete(voxels, a, 1).T)] == voxels[:, a] for end in ends[a]] for a in range(3)])
    axis, side, voxel = np.nonzero(sides & sides.any(axis=1).all(axis=0))
    return voxels[voxel] + np.eye(3)[axis] * (side[:, None] - 0.5)


def _box(sides: np.ndarray) -> tuple[float, float]:
    a, b, c = sides
    return a * b * c, 2 * (a * b + b * c + c * a)


def _ellipsoid(semi_axes: np.ndarray) -> tuple[float, float]:
    """The area is by IBSI's series, which its reference values follow. The true area is a few per cent larger."""
    c, b, a = np.sort(semi_axes)
    (alpha, beta), order = np.sqrt(np.maximum(1 - np.array([b / a, c / a]) ** 2, 1e-12)), np.arange(21)
    terms = (alpha * beta) ** order * eval_legendre(order, (alpha**2 + beta**2) / (2 * alpha * beta))
    return 4 / 3 * math.pi * a * b * c, 4 * math.pi * a * b * np.sum(terms / (1 - 4 * order**2))
