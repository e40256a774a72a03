import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondread.cohort.case import Case
from secondread.cohort.copied_rows import blended_rows, count_rough_blends, duplicate_rows
from secondread.cohort.duplicates import duplicate_images
from secondread.cohort.patients import group_cases
from secondread.cohort.phantoms import chest
from secondread.imaging.files import read_image
from secondread.imaging.likeness import sketch


def recompressed(grey):
    return cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_GRAYSCALE)


COPIES = {
    "same": lambda grey: grey,
    "brightened": lambda grey: cv2.convertScaleAbs(grey, alpha=1.15, beta=30),
    "recompressed": recompressed,
    "cropped": lambda grey: grey[30:-20, 10:-50],
    "all three": lambda grey: recompressed(cv2.add(grey[25:-10, 15:-20], 25)),
    "mirrored": lambda grey: grey[:, ::-1],
    "turned": np.rot90,
    "squashed": lambda grey: cv2.resize(grey, (180, 224), interpolation=cv2.INTER_AREA),
}


def groups(images):
    pairs = duplicate_images([sketch(np.ascontiguousarray(image)) for image in images], jobs=2)
    return group_cases([Case(str(i)) for i in range(len(images))], pairs)


def test_copies_are_found_and_strangers_left_apart():
    films = [chest(patient, "Normal") for patient in range(60)]
    copies = [copy(film) for film, copy in zip(films, COPIES.values(), strict=False)]
    assert groups(films + copies).tolist() == [*range(60), *range(len(COPIES))]


def test_a_close_copy_does_not_hide_a_rough_one():
    film = chest(0, "Focal")
    cut = COPIES["all three"](film)
    assert groups([film, film + 1, cut, cut + 1, chest(1, "Focal")]).tolist() == [0, 0, 0, 0, 1]


def test_a_shared_pattern_or_marker_is_no_match():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:128, :128]
    stripes = [128 + 70 * np.sin(x / 1.5) + rng.normal(0, 6, x.shape) for _ in range(10)]
    boards = [90 + 80 * ((x // 8 + y // 8) % 2) + rng.normal(0, 6, x.shape) for _ in range(10)]
    discs = [60 + 120 * (np.hypot(x - 64, y - 64) < 40) + rng.normal(0, 4, x.shape) for _ in range(10)]
    marked = [cv2.putText(chest(i, "Normal"), "PORTABLE AP", (8, 40), 0, 1, 255, 2) for i in range(10)]
    blank = [np.full((9, 9), level) for level in (0, 200)]
    images = [image.clip(0, 255).astype(np.uint8) for image in stripes + boards + discs + marked + blank]
    assert len(set(groups(images))) == len(images)


def test_equal_rows_are_copies_unless_chance_explains_them():
    rng = np.random.default_rng(0)
    measured = rng.standard_normal((50, 6))
    measured[3, 2] = np.nan
    assert duplicate_rows(np.vstack([measured, measured[3]])) == [(3, 50)]
    assert duplicate_rows(rng.integers(0, 2, (50, 4)).astype(float)) == []


@given(st.integers(0, 999), st.integers(8, 300), st.integers(1, 5))
def test_rounded_and_edited_rows_are_paired_with_their_originals(seed, width, decimals):
    rng = np.random.default_rng(seed)
    rows = rng.lognormal(size=(40, width)) * 10.0 ** rng.integers(0, 4, width)
    edited = rows[1].copy()
    edited[rng.integers(width)] = rng.choice([np.nan, 1e6])
    assert duplicate_rows(np.vstack([rows, rows[0].round(decimals), edited])) == [(0, 40), (1, 41)]


@given(st.integers(0, 999), st.integers(6, 200))
def test_blends_are_found_and_their_originals_kept(seed, width):
    rng = np.random.default_rng(seed)
    rows, ends = rng.standard_normal((40, width)), rng.permutation(40)[:20].reshape(2, 10)
    blends = rows[ends[0]] + rng.uniform(0.02, 0.98, (10, 1)) * (rows[ends[1]] - rows[ends[0]])
    found = blended_rows(np.vstack([rows, blends]))
    assert {row: set(pair) for row, pair in found.items()} == {40 + k: set(pair) for k, pair in enumerate(ends.T)}


def correlated(rng, rank, noise):
    return rng.standard_normal((200, rank)) @ rng.standard_normal((rank, 20)) + noise * rng.standard_normal((200, 20))


@pytest.mark.parametrize(
    "strangers",
    [
        lambda rng: correlated(rng, 1, 0),
        lambda rng: correlated(rng, 3, 0.01),
        lambda rng: np.exp(correlated(rng, 2, 0.1)),
        lambda rng: np.c_[correlated(rng, 2, 1)[:, :8] > 0, rng.normal(60, 10, 200).round(1)],
        lambda rng: correlated(rng, 2, 1).round()[:, :6],
        lambda rng: rng.standard_normal((40, 30)) + 30 * (np.arange(40) < 5)[:, None],
        lambda rng: np.where(rng.random((200, 10)) < 0.5, np.nan, rng.standard_normal((200, 10))),
    ],
    ids=["one factor", "three factors", "skewed", "yes or no", "grades", "a far, rare class", "half empty"],
)
def test_strangers_are_neither_copies_nor_blends(strangers):
    for table in (strangers(np.random.default_rng(seed)) for seed in range(5)):
        assert (duplicate_rows(table), blended_rows(table), count_rough_blends(table)) == ([], {}, 0)


def test_a_long_table_is_searched_in_parts():
    rows = np.random.default_rng(0).standard_normal((6000, 12))
    assert duplicate_rows(np.vstack([rows, rows[:20] + 1e-3])) == [(k, 6000 + k) for k in range(20)]


def test_real_tables_have_only_their_equal_rows_as_copies(data):
    names = ["fcon1000-age/index.csv", "lung1-radiomics/index.csv", "prostate-retest/index.csv"]
    for path in [*data.glob("radmlbench/datasets/*.gz"), *(data / name for name in names)]:
        frame = pd.read_csv(path).select_dtypes("number").drop(columns=["ID", "Target"], errors="ignore")
        assert [later for _, later in duplicate_rows(frame.to_numpy())] == list(frame.index[frame.duplicated()]), path
        assert not blended_rows(frame.to_numpy()) and not count_rough_blends(frame.to_numpy()), path


def test_ids_and_copies_chain_into_one_patient():
    cases = [Case("a", patient="P1"), Case("b", patient="p1"), Case("c", patient="p2"), Case("d"), Case("e")]
    assert group_cases(cases, [(1, 2)]).tolist() == [0, 0, 0, 1, 2]


def test_the_films_that_two_public_sets_share(data):
    cohen, ozturk = (pd.read_csv(data / name / "index.csv") for name in ("cxr-cohen", "cxr-ozturk"))
    files = [data / "cxr-cohen" / path for path in cohen.path]
    files += [data / "cxr-ozturk" / path for path in ozturk.path[ozturk.label == "Covid-19"]]
    found = groups([read_image(file).to_8bit() for file in files])
    shared = np.isin(found[: len(cohen)], found[len(cohen) :])
    assert shared[cohen.image_in_ozturk].mean() > 0.97
