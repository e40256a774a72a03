import csv
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from builders import nifti
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats
from scipy.spatial.transform import Rotation
from skimage.feature import graycomatrix, graycoprops

import secondread
from secondread.features.glcm_volume import glcm_markers
from secondread.features.intensity import intensity_markers
from secondread.features.lattice import STEPS, Lattice
from secondread.features.levels import grey_levels
from secondread.features.tensor import tensor_maps
from secondread.imaging.volumes.gradients import Gradients, read_gradients

RNG = np.random.default_rng(0)
BVECS = np.vstack([np.zeros(3), Rotation.random(20, random_state=0).apply([0, 0, 1])])
BVALS = np.r_[0, [1000.0] * 20]
GRADIENTS = Gradients(np.arange(21), BVALS, BVECS)
# Ours, PyRadiomics' and IBSI's names.
RUN_LENGTH = """sre ShortRunEmphasis sre; lre LongRunEmphasis lre; gln GrayLevelNonUniformity glnu;
glnn GrayLevelNonUniformityNormalized glnu_norm; rln RunLengthNonUniformity rlnu;
rlnn RunLengthNonUniformityNormalized rlnu_norm; rp RunPercentage r_perc; re RunEntropy rl_entr;
glv GrayLevelVariance gl_var; rv RunVariance rl_var; lglre LowGrayLevelRunEmphasis lgre;
hglre HighGrayLevelRunEmphasis hgre; srlgle ShortRunLowGrayLevelEmphasis srlge;
srhgle ShortRunHighGrayLevelEmphasis srhge;
lrlgle LongRunLowGrayLevelEmphasis lrlge; lrhgle LongRunHighGrayLevelEmphasis lrhge"""
RUN_NAMES = [names.split() for names in RUN_LENGTH.split(";")]


def markers(image, mask, features="anosmia", **options):
    return secondread.extract(image, features, mask=mask, quiet=True, **options).iloc[0, 1:]


@given(st.integers(0, 999), st.integers(4, 300))
def test_first_order_markers_agree_with_scipy(seed, count):
    x = np.random.default_rng(seed).gamma(2, 50, count) - 70
    ours = intensity_markers(x, np.bincount(grey_levels(x, 32, 0))[1:])
    expected = [
        x.mean(),
        np.median(x),
        stats.median_abs_deviation(x),
        x.var(),
        stats.skew(x),
        stats.kurtosis(x, bias=False),
    ]
    expected += [stats.kurtosis(x, fisher=False), stats.kurtosis(x), stats.entropy(np.histogram(x, 32)[0], base=2)]
    expected += [stats.iqr(x), count, x.min(), x.max(), np.mean(x <= x.mean())]
    five, ten = np.histogram(x, 5)[0], np.histogram(x, 10)[0]
    expected += [*five.cumsum(), *five / count, *ten.cumsum() / count, *np.percentile(x, range(10, 101, 10))]
    assert len(ours) == 44
    assert list(ours.values()) == pytest.approx(expected, abs=1e-9)


def test_2d_cooccurrence_agrees_with_scikit_image_in_the_plane_of_acquisition():
    levels = RNG.integers(0, 9, (12, 3, 14)).astype(np.uint8)
    ours = glcm_markers(levels, np.bincount(levels.ravel())[1:], slice_axis=1)
    for distance in (1, 3, 5, 7):
        steps = [(distance, [0, np.pi / 2]), (distance * 2**0.5, [np.pi / 4, 3 * np.pi / 4])]
        counts = sum(
            graycomatrix(levels[:, k], [d], a, 9, symmetric=True).sum(axis=3, keepdims=True)
            for k in range(3)
            for d, a in steps
        )
        for name in ("contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation"):
            assert ours[f"2d_d{distance}_{name.lower()}"] == pytest.approx(graycoprops(counts[1:, 1:], name)[0, 0])
    assert len(ours) == 56


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=5), elements=st.integers(0, 2)).filter(np.any))
def test_runs_are_counted_along_every_line(levels):
    ours, cells = Lattice(levels, 2).pairs_and_runs()[1], set(np.ndindex(levels.shape))
    for step, matrix in zip(STEPS, ours, strict=True):
        expected = np.zeros_like(matrix)
        for start in (cell for cell in cells if tuple(cell - step) not in cells):
            line = [levels[place] for k in range(5) if (place := tuple(start + k * step)) in cells]
            for level, run in groupby(line):
                if level:
                    expected[level - 1, len(list(run)) - 1] += 1
        assert np.array_equal(matrix, expected)


@pytest.mark.parametrize("case", ["brain1", "brain2", "breast1"])
def test_run_lengths_agree_with_pyradiomics(data, case):
    folder = data / "pyradiomics-cases/data"
    theirs = pd.read_csv(folder / "baseline/baseline_glrlm.csv", index_col=0)[case]
    ours = markers(folder / f"{case}_image.nrrd", folder / f"{case}_label.nrrd", bin_width=25)
    expected = [float(theirs[f"original_glrlm_{name}"]) for _, name, _ in RUN_NAMES]
    assert [ours[f"glrlm_{name}"] for name, *_ in RUN_NAMES] == pytest.approx(expected)


def test_texture_agrees_with_the_ibsi_digital_phantom(data):
    folder, table = data / "ibsi-1/ibsi_1_digital_phantom/nifti", data / "ibsi-1/reference_values"
    rows = csv.DictReader((table / "ibsi_1_reference_values_digital_phantom.csv").read_text("utf-8-sig").splitlines())
    reference = {row["tag"]: row["reference value"] for row in rows}
    ours = markers(folder / "image/phantom.nii.gz", folder / "mask/mask.nii.gz", bin_width=1)
    tags = {f"glrlm_{name}": f"rlm_{tag}_3D_avg" for name, _, tag in RUN_NAMES}
    pairs = {"contrast": "contrast", "homogeneity": "inv_diff_mom", "asm": "energy", "correlation": "corr"}
    tags |= {f"glcm_3d_d1_{name}": f"cm_{tag}_3D_comb" for name, tag in pairs.items()}
    tags |= {f"glcm_2d_d1_{name}": f"cm_{tag}_2_5D_comb" for name, tag in pairs.items()}
    assert {name: float(f"{ours[name]:.3g}") for name in tags} == {
        name: float(reference[tag]) for name, tag in tags.items()
    }


def signal_of(eigenvalues, seed=0):
    turn = Rotation.random(random_state=seed).as_matrix()
    return 900 * np.exp(-BVALS * ((BVECS @ turn) ** 2 @ eigenvalues))


@given(
    st.lists(st.floats(-2e-4, 3e-3), min_size=3, max_size=3).filter(lambda values: max(values) > 2e-4),
    st.integers(0, 99),
)
def test_a_known_tensor_is_recovered(eigenvalues, seed):
    ours = tensor_maps(signal_of(eigenvalues, seed)[None], GRADIENTS)
    low, middle, high = kept = np.sort(np.maximum(eigenvalues, 0))
    assert ours["fa"][0] == pytest.approx(
        np.sqrt(1.5) * np.linalg.norm(kept - kept.mean()) / np.linalg.norm(kept), abs=1e-5
    )
    assert [ours[name][0] for name in ("md", "ad", "rd")] == pytest.approx(
        [kept.mean(), high, (low + middle) / 2], abs=1e-8
    )


def test_noisy_voxels_get_the_weighted_fit_and_empty_ones_zero():
    signal = np.abs(signal_of([1.7e-3, 3e-4, 3e-4]) + RNG.normal(0, 30, (600, 21)))
    design = np.column_stack([-BVALS * BVECS[:, i] * BVECS[:, j] for i in range(3) for j in range(3)] + [np.ones(21)])
    expected = []
    for logs in np.log(signal):
        weights = np.exp(design @ np.linalg.lstsq(design, logs)[0])
        tensor = np.linalg.lstsq(design * weights[:, None], logs * weights)[0][:9].reshape(3, 3)
        expected.append(np.linalg.eigvalsh(tensor).clip(0).mean())
    assert tensor_maps(signal, GRADIENTS)["md"] == pytest.approx(expected, rel=1e-5)
    assert not np.any(list(tensor_maps(np.zeros((1, 21)), GRADIENTS).values()))


def test_gradients_as_scanners_write_them(tmp_path):
    (tmp_path / "a").write_text("5,1000,1000,2000,1000\r\n")
    (tmp_path / "b").write_text("NaN\t0.999\t0\t0\t0\n\nNaN 0 1 0 0\nNaN 0 0 0.7071068 0\n")
    frames, bvals, bvecs = read_gradients(tmp_path / "a", tmp_path / "b", 5)
    assert (frames.tolist(), bvals) == ([0, 1, 2, 3], pytest.approx([5, 1000, 1000, 1000]))
    assert bvecs[1:] == pytest.approx(np.eye(3))
    with pytest.raises(secondread.InputError, match="six independent directions"):
        tensor_maps(np.ones((1, 5)), Gradients(frames[:3], bvals[:3], bvecs[:3]))


@pytest.mark.parametrize("directions", [np.eye(3), np.zeros((3, 3))])
def test_trace_images_give_the_mean_diffusivity_and_no_fa(directions):
    diffusivities = np.array([1.7e-3, 3e-4, 4e-4]) if directions.any() else np.full(3, 8e-4)
    gradients = Gradients(np.arange(4), np.array([0, 1e3, 1e3, 1e3]), np.vstack([np.zeros(3), directions]))
    found = tensor_maps(900 * np.exp(-1000 * np.append(0, diffusivities))[None], gradients)
    assert found == {"md": pytest.approx([8e-4])}


@pytest.fixture
def sided(tmp_path):
    """The patient's left, at high indices here, is isotropic with MD 1e-3; the right has FA 0.799022."""
    labels, affine = np.zeros((14, 6, 4), np.uint8), np.diag([-2, 2, 2, 1])
    labels[1:5, 1:5, 1:3], labels[9:13, 1:5, 1:3] = 1, 2
    right = (np.arange(14) < 7)[:, None, None, None] * np.ones((14, 6, 4, 1), bool)
    nifti(tmp_path / "dwi.nii.gz", np.where(right, signal_of([1.7e-3, 3e-4, 3e-4]), signal_of([1e-3] * 3)), affine)
    np.savetxt(tmp_path / "dwi.bval", BVALS), np.savetxt(tmp_path / "dwi.bvec", BVECS)
    nifti(tmp_path / "fa.nii", np.where(right, 0.799022, 0), affine)
    nifti(tmp_path / "md.nii", np.where(right, 2.3e-3 / 3, 1e-3), affine)
    nifti(tmp_path / "flair.nii", RNG.random(labels.shape) + 10.0 * labels, affine)
    nifti(tmp_path / "two.nii", labels, affine), nifti(tmp_path / "one.nii", np.sign(labels), affine)
    return tmp_path


@pytest.mark.parametrize(
    ("sheet", "count"),
    [
        ("image_flair,mask_flair,image_dti,mask_dti\nflair.nii,two.nii,dwi.nii.gz,two.nii", 406),
        ("DTI image,Mask,FLAIR image,bval,bvec,image_width\ndwi.nii.gz,one.nii,flair.nii,dwi.bval,dwi.bvec,14", 406),
        ("flair,dti,mask\nflair.nii,dwi.nii.gz,two.nii", 406),
        ("image,mask,fa,md\nflair.nii,one.nii,fa.nii,md.nii", 205),
    ],
)
def test_fa_and_md_of_each_side(sided, sheet, count):
    (sided / "sheet.csv").write_text(sheet)
    found = secondread.extract(sided / "sheet.csv", "anosmia", quiet=True).iloc[0, 1:]
    sides = [found[f"dti_diffusion_{side}_{name}"] for side in ("left", "right") for name in ("fa", "md")]
    assert (len(found), sides) == (count, pytest.approx([0, 1e-3, 0.799022, 2.3e-3 / 3], abs=1e-6))
    assert count == 205 or found["dti_firstorder_mean"] == pytest.approx(900)


def test_a_wasted_side_is_still_a_side_and_exchanged_maps_are_refused(sided):
    labels = np.zeros((14, 6, 4), np.uint8)
    labels[:6], labels[10:12, 2:4, 1] = 1, 1
    nifti(sided / "uneven.nii", labels, np.diag([-2, 2, 2, 1]))
    assert markers(sided / "dwi.nii.gz", sided / "uneven.nii")["diffusion_left_fa"] == pytest.approx(0, abs=1e-5)
    (sided / "sheet.csv").write_text("mask,fa,md\ntwo.nii,md.nii,fa.nii")
    with pytest.raises(secondread.InputError, match="exchanged"):
        secondread.extract(sided / "sheet.csv", "diffusion")


def test_labels_are_merged_picked_or_kept_apart(sided):
    merged, picked, apart = (
        markers(sided / "flair.nii", sided / "two.nii", mask_labels=one) for one in ("", "2", "r=1,l=2")
    )
    assert (merged["firstorder_count"], picked["firstorder_count"], len(apart)) == (64, 32, 402)
    assert apart.filter(regex="^l_").tolist() == picked.tolist()
    assert apart["r_firstorder_maximum"] < 11
    assert markers(sided / "dwi.nii.gz", sided / "two.nii", "diffusion", mask_labels="1")[
        "diffusion_ad"
    ] == pytest.approx(1.7e-3)
    with pytest.raises(secondread.InputError, match="no label 3; it has 1, 2"):
        markers(sided / "flair.nii", sided / "two.nii", mask_labels="3")


def test_a_flat_region_and_many_grey_levels_have_defined_markers(sided):
    assert np.isfinite(markers(sided / "one.nii", sided / "one.nii").astype(float)).all()
    assert markers(sided / "flair.nii", sided / "one.nii", bins=1000)["glrlm_hglre"] > 255**2
    with pytest.raises(secondread.InputError, match="over the limit"):
        markers(sided / "flair.nii", sided / "one.nii", bin_width=1e-4)
