"""Recall and false matches of the duplicate search, on real overlap and on altered copies."""

import itertools
import time

import cv2
import numpy as np
import pandas as pd
from timing import DATA, head, remark, row

from secondread.cohort.case import Case
from secondread.cohort.duplicates import duplicate_images
from secondread.cohort.patients import group_cases
from secondread.imaging.files import read_image
from secondread.imaging.likeness import sketch

rng = np.random.default_rng(2027)


def load(name):
    sheet = pd.read_csv(DATA / name / "index.csv")
    return sheet, [read_image(DATA / name / path).to_8bit() for path in sheet.path]


def search(images):
    sketches, start = [sketch(np.ascontiguousarray(image)) for image in images], time.perf_counter()
    pairs = duplicate_images(sketches, jobs=2)
    remark(f"({len(images)} images searched in {time.perf_counter() - start:.1f} s)")
    return pairs, group_cases([Case("")] * len(images), pairs)


def brightened(grey):
    return cv2.convertScaleAbs(grey, alpha=rng.uniform(0.9, 1.3), beta=rng.uniform(10, 50))


def recompressed(grey):
    return cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))])[1], 0)


def cropped(grey, least=0.65, most=0.95):
    height, width = (grey.shape * rng.uniform(least, most, 2)).astype(int)
    top, left = rng.integers(grey.shape[0] - height), rng.integers(grey.shape[1] - width)
    return grey[top : top + height, left : left + width]


CHANGES = {
    "brightened": brightened,
    "JPEG at quality 20 to 70": recompressed,
    "cropped to 65 to 95% of each side": cropped,
    "all three": lambda grey: recompressed(cropped(brightened(grey))),
    "cropped to 50 to 65% of each side": lambda grey: cropped(grey, 0.5, 0.65),
    "mirrored": lambda grey: grey[:, ::-1],
    "cropped and squashed to 224 x 224": lambda grey: cv2.resize(
        cropped(grey, 0.8), (224, 224), interpolation=cv2.INTER_AREA
    ),
}

(cohen, cohen_films), (ozturk, ozturk_films), (ct, slices) = map(load, ["cxr-cohen", "cxr-ozturk", "covid-ct"])
both = pd.concat([cohen, ozturk], ignore_index=True)
pairs, groups = search(cohen_films + ozturk_films)
shared = np.isin(groups[: len(cohen)], groups[len(cohen) :])
head("Copies", "Found")
found = f"{shared[cohen.image_in_ozturk].sum()} of {cohen.image_in_ozturk.sum()}"
row("Real: the films that `cxr-cohen` shares with `cxr-ozturk`", found)
remark("Matches between files of different names, to be judged by eye:")
names = both.path.str.extract(r"([^/]*)\.\w+$")[0]
for a, b in pairs:
    if names[a] != names[b]:
        remark(f"  {both.patient_id[a]} {both.path[a]} = {both.patient_id[b]} {both.path[b]}")

pairs, _ = search(slices)
remark(f"covid-ct: {len(pairs)} pairs, of which these join different patient ids:")
for a, b in pairs:
    if ct.patient_id[a] != ct.patient_id[b]:
        remark(f"  {ct.patient_id[a]} {ct.path[a]} = {ct.patient_id[b]} {ct.path[b]}")

sources = rng.permutation(len(ozturk))[: 100 * len(CHANGES)].reshape(len(CHANGES), 100)
copies = [change(ozturk_films[i]) for change, chosen in zip(CHANGES.values(), sources, strict=True) for i in chosen]
pairs, groups = search(ozturk_films + copies)
for title, found in zip(CHANGES, groups[sources] == groups[len(ozturk) :].reshape(sources.shape), strict=True):
    row(f"Planted: {title}", f"{found.sum()} of 100")
patients = list(itertools.chain(ozturk.patient_id, ozturk.patient_id[sources.ravel()]))
row("False matches among the planted", sum(patients[a] != patients[b] for a, b in pairs))
