import numpy as np
import pytest
from builders import nifti
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import roots_legendre, sph_harm_y

import secondread
from secondread.features.shape.harmonics import MERIDIANS, RINGS, Expansion, expand
from secondread.features.shape.mapping import map_to_sphere
from secondread.features.shape.surface import surfaces

MM = np.ones(3)


def grid(seed=None):
    points = np.moveaxis(np.mgrid[-32:33, -32:33, -32:33], 0, -1)
    return np.moveaxis(points if seed is None else points @ Rotation.random(random_state=seed).as_matrix(), -1, 0)


X, Y, Z = grid()
R = np.sqrt(X**2 + Y**2 + Z**2)
SHAPES = {
    "ellipsoid": lambda x, y, z: (x / 24) ** 2 + (y / 14) ** 2 + (z / 9) ** 2 <= 1,
    "lumpy": lambda x, y, z: (
        ((x / 20) ** 2 + (y / 12) ** 2 + (z / 9) ** 2 <= 1) | ((x - 10) ** 2 + (y - 12) ** 2 + z**2 < 64)
    ),
    "horseshoe": lambda x, y, z: ((np.hypot(x, y) - 22) ** 2 + z**2 < 36) & ~((x > 0) & (abs(y) < 12)),
}


def test_the_expansion_of_known_harmonics():
    polar, turn = np.meshgrid(
        np.arccos(roots_legendre(RINGS)[0]), np.arange(MERIDIANS) * 2 * np.pi / MERIDIANS, indexing="ij"
    )
    terms = [3 * sph_harm_y(2, 0, polar, turn).real, 2**0.5 * 4 * sph_harm_y(40, 17, polar, turn).imag, 0 * polar + 7]
    expansion = Expansion(np.stack(terms, axis=-1))
    assert expansion.errors() * np.sqrt(4 * np.pi) == pytest.approx([5] * 2 + [4] * 38 + [0] * 45, abs=1e-4)
    assert expansion.rebuilt(39) == pytest.approx(expansion.grid * [1, 0, 1], abs=1e-9)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.5, 1, 2)])
def test_a_sphere_has_its_radius_and_then_almost_nothing(spacing):
    x, y, z = np.meshgrid(*(np.arange(-22, 22.1, step) for step in spacing), indexing="ij")
    errors = expand(x**2 + y**2 + z**2 <= 400, np.array(spacing, float)).errors()
    assert (len(errors), errors[0]) == (85, pytest.approx(20, rel=0.01))
    assert errors[1] < 0.015 * 20


@pytest.mark.parametrize("name", SHAPES)
def test_turning_a_shape_barely_changes_its_markers(name):
    upright = expand(SHAPES[name](*grid()), MM).errors()
    for seed in (1, 2):
        turned = expand(SHAPES[name](*grid(seed)), MM).errors()
        assert turned[:3] == pytest.approx(upright[:3], rel=0.04)
        assert np.abs(turned - upright).max() < 0.01 * upright[0]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([1, 3, 8]))
def test_any_mask_maps_without_folds(seed, thickness):
    rng, spacing = np.random.default_rng(seed), np.array([1.0, 1, thickness])
    cloud = ndimage.gaussian_filter(rng.standard_normal(rng.integers(2, 20, 3)), rng.uniform(0.3, 3))
    parts = ndimage.label(cloud > np.quantile(cloud, rng.uniform(0.3, 0.9)), np.ones((3, 3, 3)))[0]
    piece = parts == np.bincount(parts.ravel())[1:].argmax() + 1
    mesh, points = next((m, p) for _, m in surfaces(piece, spacing, np.eye(3)) if (p := map_to_sphere(m)) is not None)
    assert len(mesh.vertices) - len(mesh.faces) / 2 == 2
    assert (np.linalg.det(points[mesh.faces]) > 0).all()
    assert (np.diff(expand(piece, spacing).errors()) <= 0).all()


def test_holes_handles_and_thin_masks():
    ball = expand(R < 20, MM).errors()
    assert expand((R < 20) & (R > 8), MM).errors()[0] == pytest.approx(ball[0], rel=0.01)
    pierced = expand((R < 20) & (np.hypot(X, Y) > 2), MM)
    assert (pierced.repair, pierced.errors()[0]) == ("closed", pytest.approx(ball[0], rel=0.03))
    assert expand((np.hypot(X, Y) - 22) ** 2 + Z**2 < 36, MM).repair == "hull"
    # Two slices of 2.5 mm make a disc of radius 10 and height 5, whose surface lies 8.46 mm from its middle.
    assert expand((np.hypot(X, Y) < 10) & (Z >= 0) & (Z < 2), np.array([1, 1, 2.5])).errors()[0] == pytest.approx(
        8.46, rel=0.06
    )
    assert np.isfinite(expand((Y == 0) & (Z == 0), MM).errors()).all()


def test_islands_are_dropped_and_comparable_pieces_averaged(tmp_path):
    def radius(mask):
        path = nifti(tmp_path / "mask.nii", mask.astype(np.uint8), np.eye(4))
        return secondread.extract(path, "anosmia", mask=path, quiet=True)["sh_0"][0]

    large, small = (X + 15) ** 2 + Y**2 + Z**2 <= 144, (X - 15) ** 2 + Y**2 + Z**2 <= 64
    assert radius(large | ((X > 28) & (Y > 28) & (Z > 28))) == radius(large)
    assert radius(large | small) == pytest.approx(10, rel=0.02)
