import cv2
import numpy as np
import pandas as pd

from secondread.cohort.case import Case
from secondread.cohort.duplicates import duplicate_images, duplicate_rows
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
