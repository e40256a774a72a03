"""From a mask to closed surfaces of a fixed size, whatever the number of voxels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import ConvexHull
from skimage.measure import marching_cubes

VERTICES = 1400  # roughly
_MARGIN = 3  # grid cells


class Mesh(NamedTuple):
    vertices: np.ndarray
    """Millimetres."""
    faces: np.ndarray
    """Anticlockwise, seen from outside."""

    def neighbours(self) -> sparse.csr_array:
        starts, ends = self.faces.ravel(), self.faces[:, [1, 2, 0]].ravel()
        return sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(len(self.vertices),) * 2)

    def areas(self) -> np.ndarray:
        """Each vertex's share of the surface."""
        a, b, c = self.vertices[self.faces.T]
        areas = np.bincount(self.faces.ravel(), np.repeat(np.linalg.norm(np.cross(b - a, c - a), axis=1), 3))
        return areas / areas.sum()


def surfaces(piece: np.ndarray, spacing: np.ndarray, shear: np.ndarray) -> Iterator[tuple[str, Mesh]]:
    """Surfaces of one connected piece that are spheres in topology, from the most faithful to the least."""
    field, level, step = _resampled(piece, spacing, shear)
    for radius in (0, 1.5, 3, 6):
        mesh = _contour(_closed(field, level, radius) if radius else field, level, step)
        if mesh is not None:
            yield ("closed" if radius else ""), mesh
    yield "hull", _hull(np.argwhere(field > level) * step, step)


def _hull(cells: np.ndarray, step: float) -> Mesh:
    """The convex hull, meshed along rays from its middle, so that it always maps onto the sphere."""
    corners = (cells[:, None] + (np.argwhere(np.ones((2, 2, 2))) - 0.5) * step).reshape(-1, 3)
    corners -= corners.mean(axis=0)
    stretch = np.linalg.cholesky(np.cov(corners.T))
    planes = ConvexHull(corners @ np.linalg.inv(stretch).T).equations
    height, turn = (2 * np.arange(VERTICES) + 1) / VERTICES - 1, np.arange(VERTICES) * np.pi * (3 - 5**0.5)
    rays = np.column_stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height])
    faces = ConvexHull(rays).simplices.astype(np.int64)
    faces = np.where(np.linalg.det(rays[faces])[:, None] > 0, faces, faces[:, ::-1])
    return Mesh(rays / (rays @ planes[:, :3].T / -planes[:, 3]).max(axis=1, keepdims=True) @ stretch.T, faces)


def _resampled(piece: np.ndarray, spacing: np.ndarray, shear: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The blurred mask on a cubic grid along its own principal axes, the level that keeps its volume,
    and the grid's step. Aligned so, a turned shape gets nearly the same mesh."""
    padded = np.pad(piece, 1)
    faces = [np.count_nonzero(np.diff(padded, axis=axis)) for axis in range(3)]
    step = float(np.sqrt(faces @ (spacing.prod() / spacing) / VERTICES))
    # Voxels much finer than the grid are pooled first, so that size costs little.
    pool = np.maximum(1, (step / 2 / spacing).astype(int))
    shares: np.ndarray = piece.astype(np.float32)
    for axis in np.flatnonzero(pool > 1):
        shares = np.add.reduceat(shares, np.arange(0, shares.shape[axis], pool[axis]), axis) / np.float32(pool[axis])
    spacing = spacing * pool
    sigma = np.hypot(0.45, 0.45 * step / spacing)
    border = np.ceil(3 * sigma).astype(int)
    shares = np.pad(shares, border[:, None])
    points, weights = np.argwhere(shares) * spacing @ shear.T, shares[shares > 0]
    centre = np.average(points, axis=0, weights=weights)
    points -= centre
    axes = np.linalg.eigh((points.T * weights) @ points / weights.sum() + np.diag(spacing**2 / 12))[1]
    along = points @ axes
    reach = spacing @ np.abs(axes) + _MARGIN * step
    low, high = np.floor((along.min(axis=0) - reach) / step), np.ceil((along.max(axis=0) + reach) / step)
    field = ndimage.affine_transform(
        ndimage.gaussian_filter(shares, sigma),
        np.linalg.solve(shear, axes) * step / spacing[:, None],
        np.linalg.solve(shear, centre + axes @ low * step) / spacing,
        tuple((high - low + 1).astype(int)),
        order=1,
    )
    inside = max(1, round(weights.sum() * spacing.prod() * abs(np.linalg.det(shear)) / step**3))
    level = np.partition(field.ravel(), -inside - 1)[-inside - 1]
    # A sheet thinner than the grid is thickened rather than torn.
    return field, float(min(level, 0.6 * field.max())), step


def _closed(field: np.ndarray, level: float, radius: float) -> np.ndarray:
    """The field with gaps and tunnels narrower than a ball of `radius` cells filled."""
    room = int(radius) + 2
    swollen = ndimage.distance_transform_edt(np.pad(field <= level, room, constant_values=True)) <= radius
    closed = ndimage.distance_transform_edt(swollen)[(slice(room, -room),) * 3] > radius
    return np.maximum(field, ndimage.gaussian_filter(closed.astype(np.float32), 0.6) * 2.5 * level)


def _contour(field: np.ndarray, level: float, step: float) -> Mesh | None:
    """The outer surface of the largest part, evened out; None if it has a handle or the field fell apart."""
    parts, _ = ndimage.label(field > level)
    sizes = np.bincount(parts.ravel())[1:]
    if sizes.max() < 0.9 * sizes.sum():
        return None
    outside, _ = ndimage.label(np.pad(parts != sizes.argmax() + 1, 1, constant_values=True))
    solid, gap = outside != 1, 0.02 * level
    field = np.pad(field, 1, constant_values=field.min())
    field = np.where(solid, np.maximum(field, level + gap), np.minimum(field, level - gap))
    vertices, faces, *_ = marching_cubes(field, level, gradient_direction="ascent")
    mesh = Mesh(vertices.astype(np.float64) * step, faces.astype(np.int64))
    links = mesh.neighbours()
    closed = links.max() == 1 and (links != links.T).nnz == 0
    if not closed or len(vertices) - len(faces) // 2 != 2 or sparse.csgraph.connected_components(links)[0] > 1:
        return None
    return _evened(mesh, links)


def _evened(mesh: Mesh, links: sparse.csr_array) -> Mesh:
    """Slides each vertex along the surface towards the middle of its neighbours, removing slivers."""
    vertices, degree = mesh.vertices, links.sum(axis=1)[:, None]
    corners = sparse.csr_array((np.ones(mesh.faces.size), (mesh.faces.ravel(), np.arange(mesh.faces.size) // 3)))
    for _ in range(8):
        a, b, c = vertices[mesh.faces.T]
        normals = corners @ np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        pull = links @ vertices / degree - vertices
        vertices = vertices + 0.6 * (pull - normals * np.vecdot(pull, normals)[:, None])
    return Mesh(vertices, mesh.faces)
