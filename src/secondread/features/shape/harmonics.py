"""Spherical-harmonic markers: how far a surface lies from its expansion through each degree."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import roots_legendre, sph_legendre_p_all

from secondread.features.shape.mapping import map_to_sphere
from secondread.features.shape.surface import surfaces
from secondread.kernel import kernel

DEGREE = 84
RINGS, MERIDIANS = 96, 192
_COSINES, _WEIGHTS = roots_legendre(RINGS)


@cache
def _legendre() -> np.ndarray:
    """[order, degree, ring], orthonormal over the sphere."""
    values = sph_legendre_p_all(DEGREE, DEGREE, np.arccos(_COSINES))[0]
    return np.ascontiguousarray(values[:, : DEGREE + 1].transpose(1, 0, 2))


@dataclass(frozen=True)
class Expansion:
    grid: np.ndarray
    """[ring, meridian, axis]: the surface in millimetres, at the nodes of a Gauss-Legendre grid."""
    repair: str = ""
    """'closed' or 'hull', if the surface had to be mended."""

    def coefficients(self) -> np.ndarray:
        """[order, degree, axis]. Those of negative order are their conjugates."""
        waves = np.fft.rfft(self.grid, axis=1)[:, : DEGREE + 1] * (_WEIGHTS * 2 * np.pi / MERIDIANS)[:, None, None]
        return (_legendre() @ np.ascontiguousarray(waves.transpose(1, 0, 2)).view(np.float64)).view(np.complex128)

    def errors(self) -> np.ndarray:
        """The root-mean-square distance left after each degree, by Parseval's identity."""
        power = (np.abs(self.coefficients()) ** 2).sum(axis=2)
        total = _WEIGHTS @ (self.grid**2).sum(axis=2).mean(axis=1) / 2
        return np.sqrt(np.maximum(total - np.cumsum(2 * power.sum(axis=0) - power[0]) / (4 * np.pi), 0))

    def rebuilt(self, degree: int) -> np.ndarray:
        """The grid, from the expansion through `degree`."""
        waves = np.einsum("mlr,mla->rma", _legendre()[:, : degree + 1], self.coefficients()[:, : degree + 1])
        return np.fft.irfft(waves, MERIDIANS, axis=1) * MERIDIANS


def expand(piece: np.ndarray, spacing: np.ndarray, shear: np.ndarray | None = None) -> Expansion:
    """Expands the surface of one connected piece of a mask. `shear` is that of its region."""
    for repair, mesh in surfaces(piece, spacing, np.eye(3) if shear is None else shear):
        points = map_to_sphere(mesh)
        if points is not None:
            grid = np.full((RINGS, MERIDIANS, 3), np.nan)
            corners = points[mesh.faces]
            turn = np.arange(MERIDIANS) * 2 * np.pi / MERIDIANS
            sines = np.sqrt(1 - _COSINES**2)[:, None]
            nodes = np.stack(np.broadcast_arrays(sines * np.cos(turn), sines * np.sin(turn), _COSINES[:, None]), -1)
            values = (mesh.vertices - mesh.vertices.mean(axis=0))[mesh.faces]
            normals = np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])
            _interpolate(_windows(corners), np.ascontiguousarray(normals), values, nodes, grid)
            if not np.isnan(grid).any():
                return Expansion(grid, repair)
    raise AssertionError("a convex hull always maps onto the sphere")


def _windows(corners: np.ndarray) -> np.ndarray:
    """For each triangle, the rings and meridians of a cap that holds it: first, end, first, end."""
    centre = corners.sum(axis=1)
    centre /= np.linalg.norm(centre, axis=1, keepdims=True)
    radius = np.arccos(np.vecdot(corners, centre[:, None]).min(axis=1).clip(-1, 1)) + 1e-6
    polar, turn = np.arccos(centre[:, 2].clip(-1, 1)), np.arctan2(centre[:, 1], centre[:, 0])
    first, end = (np.searchsorted(_COSINES, np.cos(np.clip(polar + side * radius, 0, np.pi))) for side in (1, -1))
    holds_pole = radius >= np.minimum(polar, np.pi - polar)
    half = np.where(holds_pole, np.pi, np.arcsin(np.minimum(np.sin(radius) / (np.sin(polar) + 1e-300), 1)))
    west, east = (np.ceil((turn + side * half) * MERIDIANS / (2 * np.pi)) for side in (-1, 1))
    return np.column_stack([first, end, west, east]).astype(np.int64)


@kernel
def _interpolate(
    windows: np.ndarray, normals: np.ndarray, values: np.ndarray, nodes: np.ndarray, grid: np.ndarray
) -> None:
    """A node's products with the normals of a triangle's sides are its barycentric weights there."""
    for face in range(len(windows)):
        sides, corners = normals[face], values[face]
        for ring in range(windows[face, 0], windows[face, 1]):
            for place in range(windows[face, 2], windows[face, 3]):
                meridian = place % MERIDIANS
                x, y, z = nodes[ring, meridian, 0], nodes[ring, meridian, 1], nodes[ring, meridian, 2]
                a = sides[0, 0] * x + sides[0, 1] * y + sides[0, 2] * z
                b = sides[1, 0] * x + sides[1, 1] * y + sides[1, 2] * z
                c = sides[2, 0] * x + sides[2, 1] * y + sides[2, 2] * z
                if a > -1e-14 and b > -1e-14 and c > -1e-14:
                    for k in range(3):
                        grid[ring, meridian, k] = (a * corners[0, k] + b * corners[1, k] + c * corners[2, k]) / (
                            a + b + c
                        )
