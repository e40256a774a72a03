import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage import exposure

from secondread.cohort.phantoms import chest
from secondread.imaging import augmentation
from secondread.imaging.guided import MAX_RADIUS, guided_filter
from secondread.imaging.preparation import Preparation

FILM = chest(0, "Focal")


def by_the_equations(grey, radius, smoothing):
    def box(values):
        return ndimage.uniform_filter(values, 2 * radius + 1, mode="nearest")

    image = grey.astype(float)
    variance = box(image**2) - box(image) ** 2
    a = variance / (variance + smoothing * 255**2)
    return box(a) * image + box((1 - a) * box(image))


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=40)), st.sampled_from([1e-4, 0.01, 1])
)
def test_guided_filter_follows_its_equations(grey, smoothing):
    assert np.abs(guided_filter(grey, 2, smoothing) - by_the_equations(grey, 2, smoothing)).max() <= 0.501


def test_the_widest_window_does_not_overflow():
    board = (np.indices((50, 50)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert np.abs(guided_filter(board, MAX_RADIUS) - by_the_equations(board, MAX_RADIUS, 0.01)).max() <= 0.501


def test_preparation_does_only_what_it_is_asked():
    assert np.array_equal(Preparation().apply(FILM), FILM)
    assert Preparation(size=512, guided_radius=2).apply(FILM[:100]).shape == (512, 512)


def test_reducing_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (1500, 750))
    assert np.abs(Preparation(size=512).apply(stripes)[:, 4:-4] - 127.5).max() < 6


@pytest.mark.parametrize("seed", range(4))
def test_augmentations_match_scipy_and_scikit_image(seed):
    image = FILM.astype(float)
    sigma, shift = np.random.default_rng(seed).uniform(0.1, 1.5), np.random.default_rng(seed).integers(-20, 21)
    expected = {
        "sharpen": image + 0.8 * (image - ndimage.gaussian_filter(image, 1, mode="nearest", radius=2)),
        "blur": ndimage.gaussian_filter(image, sigma, mode="nearest", radius=int(np.ceil(2 * sigma))),
        "brightness": image + shift,
        "contrast": exposure.rescale_intensity(image, tuple(np.percentile(image, [1, 99])), (0, 255)),
    }
    for name, operation in augmentation.AUGMENTATIONS.items():
        result = operation(FILM, np.random.default_rng(seed))
        assert result.dtype == np.uint8
        assert np.abs(result - expected[name].clip(0, 255)).max() <= 0.501, name
