"""The set `ibsi`, against IBSI's reference values, PyRadiomics' baselines and plain loops."""

import re
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pywt
from builders import dicom, light_recipe, nifti, picture
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist
from skimage.measure import marching_cubes, mesh_surface_area

import secondread
from secondread.cohort.phantoms import chest
from secondread.features.ibsi import morphology, processing
from secondread.features.ibsi.autocorrelation import autocorrelation
from secondread.features.ibsi.describing import ibsi
from secondread.features.ibsi.ellipsoid import enclosing_ellipsoid
from secondread.features.ibsi.peaks import peaks
from secondread.features.lattice import Lattice
from secondread.features.sets import Features
from secondread.imaging.volumes.reading import Regions
from secondread.imaging.volumes.region import Region
from secondread.imaging.volumes.volume import bounding_box

DOCS = Path(__file__).parents[2] / "docs"
SPACING = np.array([0.8, 1.1, 2.5])
CONFIGURATIONS = {
    "digital_phantom": {},
    "config_A": {"resegment": "-500,400", "bin_width": 25},
    "config_B": {"resample": "2,2", "resegment": "-500,400", "bins": 32},
    "config_C": {"resample": 2, "resegment": "-1000,400", "bin_width": 25, "ivh_bin_width": 2.5},
    "config_D": {"resample": 2, "outliers": 3, "bins": 32},
    "config_E": {"resample": 2, "interpolation": "cubic", "resegment": "-1000,400", "outliers": 3, "ivh_bins": 1000},
}


def grids(dims, top, side=6):
    shapes = array_shapes(min_dims=min(dims), max_dims=max(dims), max_side=side)
    return arrays(np.uint8, shapes, elements=st.integers(0, top)).filter(lambda a: np.count_nonzero(a) > 1)


def features(voxels, mask=None, spacing=SPACING, remarks=None, **settings):
    mask = np.ones(voxels.shape, np.uint8) if mask is None else np.uint8(mask)
    region = Region(voxels[..., None].astype(float), mask, spacing, whole=voxels.shape)
    return ibsi(Regions(region), Features(set="ibsi", **settings), [] if remarks is None else remarks)


def noise(shape=(16, 14, 9)):
    return ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape), 1)


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_every_reference_value_is_met(data, name):
    """The table gives three significant digits."""
    folder = data / f"ibsi-1/ibsi_1_{'digital' if name == 'digital_phantom' else 'ct_radiomics'}_phantom/nifti"
    options = {"mask": folder / "mask/mask.nii.gz", "aggregations": "all", "diagnostics": True} | CONFIGURATIONS[name]
    ours = secondread.extract(folder / "image/phantom.nii.gz", "ibsi", **options).iloc[0]
    ours = ours.rename(lambda column: column.removeprefix("diagnostics_"))
    table = pd.read_csv(data / f"ibsi-1/reference_values/ibsi_1_reference_values_{name}.csv")
    rows = table.dropna(subset="reference value")[["tag", "reference value", "tolerance"]].to_numpy()
    gaps = {
        tag: min(abs(x - value) for x in (ours[tag], float(f"{ours[tag]:.3g}"))) - room for tag, value, room in rows
    }
    assert len(gaps) >= 270
    assert {tag: gap for tag, gap in gaps.items() if gap > 1e-9} == {}


@pytest.mark.parametrize("case", ["brain1", "brain2", "breast1"])
def test_the_page_for_pyradiomics_users_is_true(data, case):
    folder, checked = data / "pyradiomics-cases/data", 0
    image, mask = folder / f"{case}_image.nrrd", folder / f"{case}_label.nrrd"
    low = secondread.extract(image, "ibsi", mask=mask, families="statistics").stat_min[0] // 25 * 25
    ours = secondread.extract(image, "ibsi", mask=mask, bin_width=25, resegment=f"{low},inf").iloc[0].copy()
    ours["stat_kurt"] += 3
    for family, form, names in re.findall(r"\| `(\w+)` \| `(\S*\*\S*)` \| (.*)", (DOCS / "pyradiomics.md").read_text()):
        theirs = pd.read_csv(folder / f"baseline/baseline_{family}.csv", index_col=0)[case]
        for name, tag in re.findall(r"(\w+) `(\w+)`", names):
            if (key := f"original_{family}_{name}") in theirs and name not in ("Energy", "RootMeanSquared"):  # shifted
                close = pytest.approx(float(theirs[key]), rel=0.02 if family == "shape" else 1e-6)
                assert ours[form.replace("*", tag)] == close, key
                checked += 1
    assert checked > 90


def test_the_reference_page_lists_every_feature():
    listed = re.findall(r"`(\w+)` \w{4} \|", (DOCS / "ibsi-features.md").read_text("utf-8"))
    assert sorted(listed) == sorted(re.sub("_3D.*", "", name) for name in features(noise()))


@given(grids((2, 3), 3), st.booleans())
def test_the_matrices_are_those_of_plain_loops(levels, outlined):
    outline = (levels > 0) | (outlined & (np.indices(levels.shape).sum(axis=0) % 3 > 0))
    lattice, padded = Lattice(levels, 3), np.pad(levels, 1)
    pairs, tones, dependence = np.zeros((4, 4)), np.zeros((2, 3)), np.zeros((3, 3**levels.ndim))
    for place in np.argwhere(padded):
        level = int(padded[tuple(place)])
        around = [int(padded[tuple(place + step)]) for step in product((-1, 0, 1), repeat=levels.ndim) if any(step)]
        np.add.at(pairs[level], around, 1)
        dependence[level - 1, around.count(level)] += 1
        if known := [one for one in around if one]:
            tones[:, level - 1] += 1, abs(level - np.mean(known))
    (ours,), _ = lattice.pairs_and_runs(merged=True)
    assert np.array_equal(ours + ours.T, pairs[1:, 1:])
    assert np.array_equal(lattice.dependence(), dependence)
    assert lattice.tones() == pytest.approx(tones)
    depth, zones = ndimage.distance_transform_cdt(np.pad(outline, 1), "taxicab"), Counter()
    for level in (1, 2, 3):
        parts, count = ndimage.label(padded == level, np.ones((3,) * levels.ndim))
        zones.update((level, np.sum(parts == k), depth[parts == k].min()) for k in range(1, count + 1))
    assert Counter(map(tuple, lattice.zones(outline).T.tolist())) == zones


@given(grids((3, 3), 1))
def test_the_mesh_and_its_hull_are_scikit_images_and_qhulls(mask):
    mask = mask[bounding_box(mask > 0)] > 0
    vertices, faces, *_ = marching_cubes(np.pad(mask, 1).astype(float), 0.5, spacing=SPACING, method="lorensen")
    volume = abs(np.linalg.det(vertices[faces] - [3, -7, 11]).sum() / 6)  # from anywhere, if the mesh is closed
    assert morphology.mesh_measures(mask, SPACING) == pytest.approx((volume, mesh_surface_area(vertices, faces)))
    found = morphology.morphology(mask, mask * 1.0, mask, SPACING)
    assert found["morph_vol_dens_conv_hull"] == pytest.approx(volume / ConvexHull(vertices).volume)
    assert found["morph_diam"] == pytest.approx(cdist(vertices, vertices).max())


def test_the_least_ellipsoid_round_a_box_has_its_closed_form():
    corners = np.array(list(product((-1, 1), (-2, 2), (-5, 5))), float)
    inner = np.random.default_rng(0).uniform(0, 1, (200, 3)) * [1, 2, 5]
    assert enclosing_ellipsoid(np.vstack([corners, inner]).T + 9) == pytest.approx(np.sqrt([3, 12, 75]), rel=3e-3)


@given(grids((3, 3), 1, side=9), st.integers(0, 99))
def test_peaks_and_autocorrelation_are_their_double_sums(mask, seed):
    mask = np.pad(mask, (seed % 2 * 9, seed % 3 * 5)) > 0
    voxels = np.random.default_rng(seed).normal(100, 10, mask.shape)
    places, values = np.argwhere(mask) * SPACING, voxels[mask]
    near = cdist(places, np.argwhere(voxels) * SPACING) <= processing.PEAK_RADIUS
    means = near @ voxels.ravel() / near.sum(axis=1)
    assert list(peaks(voxels, mask, SPACING).values()) == pytest.approx([means[values.argmax()], means.max()])
    w, z = 1 / (cdist(places, places) + np.diag(np.full(len(values), np.inf))), values - values.mean()
    moran, geary = len(z) * z @ w @ z, (len(z) - 1) / 2 * np.sum(w * (z[:, None] - z) ** 2)
    expected = np.array([moran, geary]) / w.sum() / (z @ z)
    assert list(autocorrelation(voxels, mask, SPACING).values()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("kind", "order"), [("linear", 1), ("cubic", 3)])
def test_resampling_is_scipys_on_the_centred_grid(kind, order):
    voxels = noise()
    size = np.ceil(SPACING * voxels.shape / 1.3).astype(int)
    axes = [
        ((n - 1) / 2 + 1.3 / s * (np.arange(m) - (m - 1) / 2)).clip(0, n - 1)
        for n, s, m in zip(voxels.shape, SPACING, size, strict=True)
    ]
    expected = ndimage.map_coordinates(voxels, np.meshgrid(*axes, indexing="ij"), order=order, mode="mirror")
    found = features(voxels, resample=1.3, interpolation=kind, families="statistics")
    assert (found["stat_energy"], found["stat_max"]) == pytest.approx((np.sum(expected**2), expected.max()))


def test_the_filters_have_their_closed_forms():
    x, y, z = np.indices((60, 50, 30)) * SPACING[:, None, None, None]
    mask = np.zeros(x.shape, bool)
    mask[25:35, 20:30, 12:18] = True
    found = features(1000 + x**2 + 2 * y**2 + 3 * z**2, mask, filters="LoG:3.0,wavelet:haar", families="statistics")
    assert (found["log_3mm_stat_min"], found["log_3mm_stat_max"]) == pytest.approx((12, 12), rel=0.01)
    voxels = noise(x.shape)
    found, bands = features(voxels, mask, filters="wavelet", families="statistics"), pywt.swtn(voxels, "coif1", 1)[0]
    for name in ("LLL", "HLL", "LHH"):
        expected = bands[name.translate(str.maketrans("LH", "ad"))][mask].var()
        assert found[f"wavelet_coif1_{name}_stat_var"] == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 1.2e-3), (1, 0), (1e5, 32768), (4e9, 0)])
def test_the_defaults_suit_any_scale(scale, shift):
    voxels = noise() * scale + shift
    found, plain = features(np.rint(voxels) if scale > 1 else voxels), features(noise())
    assert found["ih_max"] == 32
    assert found["cm_contrast_3D_avg"] == pytest.approx(plain["cm_contrast_3D_avg"], rel=0.01)
    assert found["ivh_i10"] == pytest.approx(np.percentile(voxels, 90), abs=0.002 * np.ptp(voxels))
    assert found["ivh_auc"] == pytest.approx((voxels.mean() - voxels.min()) / np.ptp(voxels), abs=0.002)


@given(grids((3, 3), 2, side=4), st.sampled_from([0, 1, -1]))
def test_no_region_is_too_odd_for_a_number(labels, slope):
    found = features(slope * (labels - 1.0), labels > 0, aggregations="all", filters="log:1")
    assert np.isfinite(list(found.values())).all()
    assert list(found) == list(features(noise((3, 3, 3)), aggregations="all", filters="log:1"))


def test_the_result_depends_on_neither_orientation_nor_gaps_outside_the_mask(tmp_path):
    voxels, mask = noise((40, 36, 30)), np.zeros((40, 36, 30), np.uint8)
    mask[3:12, 18:30, 9:14] = 1
    affine, options = np.diag([*SPACING, 1]), {"resample": 1.5, "filters": "wavelet:haar"}
    first = secondread.extract(
        nifti(tmp_path / "a.nii", voxels, affine), "ibsi", mask=nifti(tmp_path / "m.nii", mask, affine), **options
    )
    turned = affine @ np.array([[0, -1, 0, 39], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    voxels[22:] = np.nan
    image = nifti(tmp_path / "b.nii", voxels[::-1].transpose(2, 0, 1), turned)
    second = secondread.extract(image, "ibsi", mask=tmp_path / "m.nii", **options)
    pd.testing.assert_frame_equal(first.iloc[:, 1:], second.iloc[:, 1:], rtol=1e-6)


def test_a_cohort_has_one_scale_and_one_polarity(tmp_path):
    film = np.random.default_rng(0).integers(1, 9, (20, 20)).astype(np.uint8)
    other = np.where(np.arange(400).reshape(20, 20), film, 0).astype(np.uint8)
    inverted = dicom(tmp_path / "c", 255 - film, PhotometricInterpretation="MONOCHROME1")
    found = secondread.extract(
        [picture(tmp_path / "a.png", film), picture(tmp_path / "b.png", other), inverted], "ibsi"
    )
    assert found.ih_max.tolist() == [32] * 3
    assert found.stat_skew[2] == found.stat_skew[0]


def test_rounding_makes_no_texture():
    found = features(np.full((8, 8, 8), np.float32(0.1)), resample=0.7, interpolation="cubic", filters="log:1,wavelet")
    assert {value for name, value in found.items() if name.endswith("ih_entropy")} == {0}


def test_a_cohort_goes_to_parquet_with_settings_that_repeat_it(tmp_path):
    for p in range(12):
        picture(tmp_path / "films" / ["normal", "ill"][p % 2] / f"{p}.png", chest(p, "Normal", side=64))
    for _ in range(2):
        table = secondread.extract(
            tmp_path / "films", "ibsi", tmp_path / "a.parquet", bins=8, families="texture", quiet=True
        )
    assert {"cm_contrast_2D_avg", "szm_sze_2D"} <= set(table)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), table)
    pd.testing.assert_frame_equal(secondread.extract(tmp_path / "films", recipe=tmp_path / "a.parquet.toml"), table)
    secondread.extract(tmp_path / "films", "acos", tmp_path / "a.parquet", quiet=True)
    assert not (tmp_path / "a.parquet.toml").exists()
    table.assign(outcome=table.case.str[:3]).to_parquet(tmp_path / "b.parquet")
    study = secondread.run(tmp_path / "b.parquet", tmp_path / "out", light_recipe(), folds=3, quiet=True)
    assert study.model.feature_names == list(table.columns[1:])
    with pytest.raises(secondread.InputError, match="holds a table"):
        secondread.extract(tmp_path / "films", "ibsi", tmp_path / "b.parquet")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bin_width": 1e-4}, "over the limit"),
        ({"resample": 1e-3}, "over the limit"),
        ({"resample": 100}, "Resampling leaves"),
        ({"resegment": "50,60"}, "Re-segmentation leaves 0"),
        ({"resegment": "5"}, "lowest and the highest"),
        ({"filters": "gabor"}, "log:SIGMA"),
        ({"aggregations": "4D"}, "choose from"),
        ({"features": "diffusion", "outliers": 3}, "is for --features ibsi"),
    ],
)
def test_settings_that_cannot_work_are_named(tmp_path, options, cause):
    with pytest.raises(secondread.InputError, match=cause):
        secondread.extract(nifti(tmp_path / "a.nii", noise(), np.eye(4)), **({"features": "ibsi"} | options))
