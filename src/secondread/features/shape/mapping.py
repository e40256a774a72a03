"""The attraction-repulsion mapping of a surface onto the unit sphere, free of folded triangles."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from secondread.features.shape.surface import Mesh
from secondread.kernel import fast_kernel, kernel

C_A1, C_A2, C_R = 0.1, 0.001, 0.5
CYCLES = 100
_FLAT = 1e-7  # a triangle on the sphere with less signed volume than this counts as folded


def map_to_sphere(mesh: Mesh) -> np.ndarray | None:
    """A point on the sphere for each vertex; None if no start could be unfolded."""
    links, areas = mesh.neighbours(), mesh.areas()
    for start in _starts(mesh, links, areas):
        points = _unfolded(start, mesh.faces, links)
        if points is not None:
            return _relaxed(points, mesh.faces, links, areas)
    return None


def folded(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Which vertices belong to a folded triangle."""
    marks = np.zeros(len(points), np.bool_)
    _mark_folds(points, faces, marks)
    return marks


def _starts(mesh: Mesh, links: sparse.csr_array, areas: np.ndarray) -> Iterator[np.ndarray]:
    # Stretched to be equally wide in all directions, a compact shape projects almost without folds.
    centred = mesh.vertices - areas @ mesh.vertices
    spread, axes = np.linalg.eigh((centred.T * areas) @ centred)
    yield _unit(centred @ (axes / np.sqrt(spread)) @ axes.T)

    # A bent one does not. Tutte's drawing lays it flat without folds, with one tip as the rim. Each
    # vertex then keeps its bearing from the other tip, and takes the latitude that evens out the area.
    def farthest(vertex: int) -> int:
        return int(sparse.csgraph.dijkstra(links, indices=vertex, unweighted=True).argmax())

    north = farthest(farthest(0))
    south = farthest(north)
    around = mesh.faces[(mesh.faces == north).any(axis=1)]
    after = dict(np.roll(face, -list(face).index(north))[1:].tolist() for face in around)
    rim = [min(after)]
    while len(rim) < len(after):
        rim.append(after[rim[-1]])
    flat = np.zeros(len(areas), complex)
    flat[rim] = np.exp(2j * np.pi * np.arange(len(rim)) / len(rim))
    free = np.setdiff1d(np.arange(len(areas)), [north, *rim])
    laplacian = sparse.csgraph.laplacian(links).tocsr()
    flat[free] = spsolve(laplacian[free][:, free].tocsc().astype(complex), links[free] @ flat)
    flat -= flat[south]
    flat[north] = 9
    order = np.argsort(np.abs(flat))
    height = np.empty(len(areas))
    height[order] = 2 * np.cumsum(areas[order]) - areas[order] - 1
    height[[south, north]] = -1, 1
    ring = np.sqrt(1 - height**2) * np.exp(1j * np.angle(flat))
    yield np.column_stack([ring.real, ring.imag, height])


def _unfolded(points: np.ndarray, faces: np.ndarray, links: sparse.csr_array) -> np.ndarray | None:
    """Moves the vertices of folds, and ever more of those around them, to the middle of their neighbours."""
    moving, points = np.zeros(len(points), bool), points.copy()
    starts, ends = links.indptr.astype(int), links.indices.astype(int)
    for attempt in range(60):
        marks = folded(points, faces)
        if not marks.any():
            # A map without folds may still wrap the sphere twice.
            a, b, c = points[faces.T]
            halves = np.arctan2(np.vecdot(a, np.cross(b, c)), 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a))
            return points if abs(halves.sum() - 2 * np.pi) < 1 else None
        if marks.mean() > 0.3:
            return None
        moving = marks | (links @ marks > 0) | (moving & (attempt > 10))
        _centre(points, np.tile(np.flatnonzero(moving), 1 + attempt // 2), starts, ends)
    return None


def _relaxed(points: np.ndarray, faces: np.ndarray, links: sparse.csr_array, areas: np.ndarray) -> np.ndarray:
    """Neighbours attract and all vertices repel. A vertex repels in proportion to its area, in place of
    1 / I, so that the map does not depend on how densely the surface happens to be meshed."""
    charges, starts, ends = (areas * C_R / 2).astype(np.float32), links.indptr.astype(int), links.indices.astype(int)
    pulled, push = np.empty_like(points), np.empty_like(points)
    for _ in range(CYCLES):
        _attract(points, starts, ends, pulled)
        _repel(np.ascontiguousarray(pulled.T, np.float32), charges, push)
        moved = _unit(pulled - push)
        # A move that folds a triangle is taken back. This ends, at worst, at the unfolded map it began from.
        while (marks := folded(moved, faces)).any():
            moved[marks] = points[marks]
        points = moved
    return points


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.sqrt(np.einsum("ij,ij->i", points, points) + 1e-300)[:, None]


@kernel
def _centre(points: np.ndarray, vertices: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    for i in vertices:
        x = y = z = 0.0
        for j in ends[starts[i] : starts[i + 1]]:
            x, y, z = x + points[j, 0], y + points[j, 1], z + points[j, 2]
        length = np.sqrt(x * x + y * y + z * z + 1e-300)
        points[i, 0], points[i, 1], points[i, 2] = x / length, y / length, z / length


@kernel
def _attract(points: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """c' = c + sum over neighbours of (C_A1 e^2 + C_A2 / e) d, with d the vector to it and e its length."""
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        out[i, 0], out[i, 1], out[i, 2] = x, y, z
        for j in ends[starts[i] : starts[i + 1]]:
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            square = dx * dx + dy * dy + dz * dz
            weight = C_A1 * square + C_A2 / np.sqrt(square + 1e-24)
            out[i, 0] += weight * dx
            out[i, 1] += weight * dy
            out[i, 2] += weight * dz


@fast_kernel
def _repel(points: np.ndarray, charges: np.ndarray, out: np.ndarray) -> None:
    """The sum over all other vertices of charge x d / e^2."""
    x, y, z = points[0], points[1], points[2]
    for i in range(len(charges)):
        fx = fy = fz = np.float32(0)
        for j in range(len(charges)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            weight = charges[j] / (dx * dx + dy * dy + dz * dz + np.float32(1e-5))
            fx, fy, fz = fx + weight * dx, fy + weight * dy, fz + weight * dz
        out[i, 0], out[i, 1], out[i, 2] = fx, fy, fz


@kernel
def _mark_folds(points: np.ndarray, faces: np.ndarray, marks: np.ndarray) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        volume = 0.0
        for k in range(3):
            u, v = (k + 1) % 3, (k + 2) % 3
            volume += points[a, k] * (points[b, u] * points[c, v] - points[b, v] * points[c, u])
        if not volume > _FLAT:
            marks[a] = marks[b] = marks[c] = True
