"""One pass over a mask for all that its shape features need."""

from typing import NamedTuple

import numpy as np

from secondread.kernel import fast_kernel, kernel

_NOTHING = -(2**20)  # the end of a row without a voxel
# A row's end that lies no farther out than the mean of those so far to either side cannot be a corner of the hull.
_ASIDE = np.array([(1, 0), (0, 1), (1, 1), (1, -1), (2, 0), (0, 2), (2, 1), (1, 2), (2, -1), (1, -2), (2, 2), (2, -2)])


class Survey(NamedTuple):
    """In voxels."""

    moments: np.ndarray
    """The sums of the products of (1, x, y, z) with itself."""
    masses: np.ndarray
    """The sums of the intensity times each of (1, x, y, z)."""
    outermost: np.ndarray
    """The vertices of the mesh that may be corners of its convex hull."""


def survey(shape: np.ndarray, voxels: np.ndarray, inside: np.ndarray) -> Survey:
    x, y, z = shape.shape
    moments, masses = np.zeros((4, 4)), np.zeros(4)
    # For each axis, each row's last voxel and its first one negated, so that farther out is always higher.
    ends = [np.full((2, *sides), _NOTHING, np.int32) for sides in ((y, z), (x, z), (x, y))]
    _sum_up(shape.view(np.uint8), voxels, inside.view(np.uint8), moments, masses, *ends)
    points = np.empty((sum(one.size for one in ends), 3))
    points = points[: _outermost(tuple(ends), _ASIDE, points)]
    # A corner of the hull is also one of the outline of the points in each of its three planes.
    a, b, c, chain = 2 * x + 2, 2 * y + 2, 2 * z + 2, np.empty(len(points), np.int64)
    for axis, key in enumerate(((b * c, 1, b), (c, a * c, 1), (1, a, a * b))):
        _keep_outlines(points, axis, (points @ key).argsort(), chain, kept := np.zeros(len(points), np.bool_))
        points = points.compress(kept, axis=0)
    return Survey(moments, masses, points)


@kernel
def _keep_outlines(points: np.ndarray, axis: int, order: np.ndarray, chain: np.ndarray, kept: np.ndarray) -> None:
    """Andrew's monotone chain, for the lower half of each outline and then the upper. `order` is by plane, u and v."""
    plane, u, v = points[:, axis], points[:, (axis + 2) % 3], points[:, (axis + 1) % 3]
    for side in (1, -1):
        start = end = 0
        for c in order:
            if end and plane[c] != plane[chain[start]]:
                start = end
            while end - start > 1:
                a, b = chain[end - 2], chain[end - 1]
                if side * ((u[b] - u[a]) * (v[c] - v[a]) - (v[b] - v[a]) * (u[c] - u[a])) > 0:
                    break
                end -= 1
            chain[end] = c
            end += 1
        for place in range(end):
            kept[chain[place]] = True


@fast_kernel
def _sum_up(
    shape: np.ndarray,
    voxels: np.ndarray,
    inside: np.ndarray,
    moments: np.ndarray,
    masses: np.ndarray,
    along_x: np.ndarray,
    along_y: np.ndarray,
    along_z: np.ndarray,
) -> None:
    for x in range(shape.shape[0]):
        for y in range(shape.shape[1]):
            row, first, last = shape[x, y], 0, shape.shape[2] - 1
            while first <= last and not row[first]:
                first += 1
            if first > last:
                continue
            while not row[last]:
                last -= 1
            along_z[0, x, y], along_z[1, x, y] = last, -first
            count = by_z = by_square = mass = mass_by_z = 0.0
            for z in range(np.uint64(first), np.uint64(last + 1)):
                place, value = np.float64(np.int32(z)), voxels[x, y, z] * inside[x, y, z]
                count, by_z, by_square = count + row[z], by_z + row[z] * place, by_square + row[z] * place * place
                mass, mass_by_z = mass + value, mass_by_z + value * place
            for high, low, index in ((along_x[0, y], along_x[1, y], x), (along_y[0, x], along_y[1, x], y)):
                for z in range(np.uint64(first), np.uint64(last + 1)):
                    high[z] = max(high[z], np.int32(index if row[z] else _NOTHING))
                    low[z] = max(low[z], np.int32(-index if row[z] else _NOTHING))
            fixed = (1.0, float(x), float(y))
            for a in range(3):
                for b in range(3):
                    moments[a, b] += count * fixed[a] * fixed[b]
                moments[a, 3] = moments[3, a] = moments[a, 3] + by_z * fixed[a]
                masses[a] += mass * fixed[a]
            moments[3, 3] += by_square
            masses[3] += mass_by_z


@kernel
def _outermost(ends: tuple[np.ndarray, ...], aside: np.ndarray, points: np.ndarray) -> int:
    found = 0
    for axis in range(3):
        one, other = (1, 2) if axis == 0 else (0, 2) if axis == 1 else (0, 1)
        for side in range(2):
            heights = ends[axis][side]
            rows, columns = heights.shape
            for i in range(rows):
                for j in range(columns):
                    if heights[i, j] == _NOTHING:
                        continue
                    for k in range(len(aside)):
                        a, b = aside[k, 0], aside[k, 1]
                        fits = a <= i < rows - a and abs(b) <= j < columns - abs(b)
                        if fits and 2 * heights[i, j] <= heights[i - a, j - b] + heights[i + a, j + b]:
                            break
                    else:
                        point = points[found]
                        point[axis], point[one], point[other] = heights[i, j] * (1 - 2 * side), i, j
                        x, y, z = int(point[0]), int(point[1]), int(point[2])
                        # Nor can a voxel that does not end all three of its rows.
                        if (
                            (x == ends[0][0, y, z] or -x == ends[0][1, y, z])
                            and (y == ends[1][0, x, z] or -y == ends[1][1, x, z])
                            and (z == ends[2][0, x, y] or -z == ends[2][1, x, y])
                        ):
                            point[axis] += 0.5 - side
                            found += 1
    return found
