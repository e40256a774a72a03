import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

from secondread.cohort.phantoms import chest
from secondread.features import first_order, glcm, hog
from secondread.features.cooccurrence import cooccurrence
from secondread.features.families import Names
from secondread.features.sets import PICTURE_SETS

ACOS = PICTURE_SETS["acos"]
images = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=30))
FILM = chest(1, "Diffuse", side=512)


def named_glcm(grey):
    return dict(zip(glcm.NAMES, glcm.glcm(grey, first_order.histogram(grey)), strict=True))


def skimage_matrices(grey):
    """scikit-image's angles turn towards higher rows."""
    levels = np.minimum(7, 8 * grey.astype(int) // 255)
    return graycomatrix(levels, [1], -np.radians(list(glcm.OFFSETS)), levels=8, normed=True)


def test_the_set_has_the_papers_size():
    assert (len(first_order.NAMES), len(glcm.NAMES), len(hog.NAMES)) == (8, 88, 8100)
    assert len(set(ACOS.names)) == len(ACOS.compute(FILM)) == 8196


@given(images.filter(np.ptp))
def test_first_order_agrees_with_scipy(grey):
    x, shares = grey.ravel().astype(float), np.unique(grey, return_counts=True)[1] / grey.size
    expected = [x.mean(), x.var(), x.std(), stats.skew(x), stats.kurtosis(x, fisher=False)]
    expected += [x.var() / (255**2 + x.var()), (shares**2).sum(), stats.entropy(shares, base=2)]
    assert first_order.first_order(first_order.histogram(grey)) == pytest.approx(expected, abs=1e-9)


@given(st.one_of(st.just(FILM), images))
def test_glcm_agrees_with_scikit_image(grey):
    ours, matrices = named_glcm(grey), skimage_matrices(grey)
    shared = {"contrast": "contrast", "dissimilarity": "dissimilarity", "homogeneity_2": "homogeneity", "energy": "ASM"}
    shared |= {"correlation_1": "correlation", "entropy": "entropy", "sum_of_squares": "variance"}
    for name, theirs in shared.items():
        assert [ours[f"{name}_{a}"] for a in glcm.OFFSETS] == pytest.approx(graycoprops(matrices, theirs)[0], abs=1e-9)


def test_the_other_glcm_statistics_follow_their_formulas():
    p, ours = skimage_matrices(FILM)[:, :, 0, 1], named_glcm(FILM)
    i, j = np.mgrid[1:9, 1:9]
    px, py = p.sum(axis=1), p.sum(axis=0)
    mx, my = (i * p).sum(), (j * p).sum()
    sums, gaps = (
        stats.rv_discrete(values=(np.unique(k), [p[k == v].sum() for v in np.unique(k)])) for k in (i + j, abs(i - j))
    )
    hxy, hxy2 = stats.entropy(p.ravel()), stats.entropy(np.outer(px, py).ravel())
    hxy1 = -(p[p > 0] * np.log(np.outer(px, py)[p > 0])).sum()
    expected = {
        "sum_average": sums.mean(),
        "sum_variance": sums.var(),
        "sum_entropy": sums.entropy(),
        "difference_variance": gaps.var(),
        "difference_entropy": gaps.entropy(),
        "autocorrelation": (i * j * p).sum(),
        "homogeneity_1": (p / (1 + abs(i - j))).sum(),
        "correlation_2": ((i * j * p).sum() - mx * my) / np.sqrt(((i - mx) ** 2 * p).sum() * ((j - my) ** 2 * p).sum()),
        "cluster_prominence": ((i + j - mx - my) ** 4 * p).sum(),
        "cluster_shade": ((i + j - mx - my) ** 3 * p).sum(),
        "maximum_probability": p.max(),
        "information_measure_1": (hxy - hxy1) / max(stats.entropy(px), stats.entropy(py)),
        "information_measure_2": np.sqrt(1 - np.exp(-2 * (hxy2 - hxy))),
        "inverse_difference_normalised": (p / (1 + abs(i - j) / 8)).sum(),
        "inverse_difference_moment_normalised": (p / (1 + (i - j) ** 2 / 64)).sum(),
    }
    assert {name: ours[f"{name}_45"] for name in expected} == pytest.approx(expected)


@given(
    arrays(
        st.sampled_from([np.uint8, np.uint16]),
        array_shapes(min_dims=3, max_dims=3, max_side=9),
        elements=st.integers(0, 3),
    ),
    st.lists(st.tuples(*[st.integers(-3, 3)] * 3), min_size=1, max_size=3),
)
def test_cooccurrence_counts_the_pairs_inside_a_region(levels, offsets):
    expected = np.zeros((len(offsets), 4, 4), int)
    for k, offset in enumerate(offsets):
        for here in np.ndindex(levels.shape):
            there = np.add(here, offset)
            if (there >= 0).all() and (there < levels.shape).all():
                expected[k, levels[here], levels[tuple(there)]] += 1
    totals = np.bincount(levels.ravel(), minlength=4)[1:]
    assert np.array_equal(cooccurrence(levels, totals, offsets), expected[:, 1:, 1:])


def hog_by_definition(grey, row, column):
    padded = np.pad(grey.astype(float), 1, "edge")
    window = np.s_[32 * row : 32 * row + 64, 32 * column : 32 * column + 64]
    gx, gy = (padded[1:-1, 2:] - padded[1:-1, :-2])[window], (padded[2:, 1:-1] - padded[:-2, 1:-1])[window]
    y, x = np.mgrid[:64, :64] + 0.5
    strength = np.hypot(gx, gy) * np.exp(-((x - 32) ** 2 + (y - 32) ** 2) / (2 * 32**2))
    block = []
    for cell_y, cell_x in [(16, 16), (16, 48), (48, 16), (48, 48)]:
        near = np.maximum(1 - abs(y - cell_y) / 32, 0) * np.maximum(1 - abs(x - cell_x) / 32, 0)
        for centre in range(10, 180, 20):
            turn = abs((np.degrees(np.arctan2(gy, gx)) - centre + 90) % 180 - 90)
            block.append((strength * near * np.maximum(1 - turn / 20, 0)).sum())
    clipped = np.minimum(block / np.linalg.norm(block), 0.2)
    return clipped / np.linalg.norm(clipped)


@given(st.integers(0, 14), st.integers(0, 14), st.integers(0, 3))
def test_hog_follows_its_definition(row, column, seed):
    grey = np.random.default_rng(seed).integers(0, 256, (512, 512), np.uint8) if seed else FILM
    assert hog.hog(grey).reshape(15, 15, 36)[row, column] == pytest.approx(
        hog_by_definition(grey, row, column), abs=1e-5
    )


@pytest.mark.parametrize("level", [0, 77, 255])
def test_a_blank_image_has_defined_features(level):
    values = dict(zip(ACOS.names, ACOS.compute(np.full((40, 60), level, np.uint8)), strict=True))
    assert np.isfinite(list(values.values())).all()
    assert (values["firstorder_skewness"], values["glcm_correlation_1_0"], values["glcm_information_measure_2_0"]) == (
        0,
        1,
        0,
    )
    assert not any(value for name, value in values.items() if name.startswith("hog"))


def test_a_clinical_column_is_of_no_other_family():
    names = Names(["cm_contrast_3D_avg", "clinical_size_cm"], [])
    assert (names.columns(["cm"], []).tolist(), names.columns(["clinical"], []).tolist()) == ([0], [1])
