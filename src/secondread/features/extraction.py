"""From a cohort's files to features. Training, `extract` and `predict` all come through here."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from secondread.cohort.case import Case, Cohort
from secondread.errors import Fault, InputError, counted, listed
from secondread.features.cache import Cache
from secondread.features.sets import FEATURE_SETS
from secondread.imaging.augmentation import Augmentation
from secondread.imaging.files import ImageFile
from secondread.imaging.likeness import Sketch, sketch
from secondread.imaging.preparation import Preparation
from secondread.parallel import each
from secondread.terminal import Terminal

_DIM = 32  # an image with fewer grey levels than this between its ends has lost its texture


@dataclass(frozen=True)
class Extraction:
    """What to compute from each image. Without a feature set, the files are only read and sketched."""

    feature_set: str | None
    preparation: Preparation
    augmentation: Augmentation = Augmentation()  # noqa: RUF009 (frozen)
    seed: int = 0
    sketches: bool = False


class Extracted(NamedTuple):
    table: np.ndarray
    """[version, case, feature]. Version 0 is the image itself, and the rest are its augmented copies."""
    sketches: list[Sketch]


class _Reading(NamedTuple):
    patient: str
    span: int
    values: list[np.ndarray]
    sketch: Sketch | None


def extract_cohort(
    cohort: Cohort, extraction: Extraction, store: Cache | None, jobs: int, terminal: Terminal
) -> Extracted:
    """Decodes each image once at most. Unreadable cases move to the cohort's faults, and DICOM gives
    its patient id to a case without one."""

    def attempt(case: Case) -> _Reading | Fault:
        try:
            return _read(case, extraction, store.fetch if store else lambda key, compute: compute())
        except InputError as error:
            return Fault(case.name, case.image, str(error))

    width = len(FEATURE_SETS[extraction.feature_set].names) if extraction.feature_set else 0
    table = np.empty((1 + extraction.augmentation.copies, len(cohort.cases), width), np.float32)
    cases, sketches, dim = list[Case](), [], []
    with terminal.progress("Reading images", len(cohort.cases)) as advance:
        readings = each(attempt, cohort.cases, min(jobs, max(len(cohort.cases), 1)))
        for case, reading in zip(cohort.cases, readings, strict=True):
            advance(1)
            if isinstance(reading, Fault):
                cohort.faults.append(reading)
                continue
            for version, values in enumerate(reading.values):
                table[version, len(cases)] = values
            cases.append(replace(case, patient=reading.patient))
            sketches += [reading.sketch] if reading.sketch else []
            dim += [case.name] if reading.span < _DIM else []
    cohort.cases = cases
    if dim:
        cohort.notes.append(
            f"Blank or nearly so at 8 bits: {counted(len(dim), 'image')}, {listed(dim, 3)}. "
            "If these are 12-bit values in 16-bit files, scale them to the full range."
        )
    return Extracted(np.ascontiguousarray(table[:, : len(cases)]), sketches)


def _read(
    case: Case,
    extraction: Extraction,
    fetch: Callable[[Sequence[object], Callable[[], Sequence[np.ndarray]]], Sequence[np.ndarray]],
) -> _Reading:
    assert case.image is not None
    file, preparation, augmentation = ImageFile(case.image), extraction.preparation, extraction.augmentation
    grey = cache(lambda: file.decode().to_8bit(preparation.ct_window))
    prepared = cache(lambda: preparation.apply(grey()))

    def look() -> list[np.ndarray]:
        span = np.array([np.ptp(grey())])
        return [span, *sketch(grey())] if extraction.sketches else [span]

    span, *sketched = fetch(("look", file.digest, preparation.ct_window, extraction.sketches), look)
    values: list[np.ndarray] = []
    if extraction.feature_set:
        compute = FEATURE_SETS[extraction.feature_set].compute
        key = (extraction.feature_set, file.digest, preparation)

        def copies() -> list[np.ndarray]:
            # Seeded by the pixels, so that a copy does not depend on the file's name, format or place.
            rng = np.random.default_rng([extraction.seed, zlib.crc32(prepared().data)])
            return [compute(augmentation.apply(prepared(), rng)) for _ in range(augmentation.copies)]

        values += fetch(key, lambda: [compute(prepared())])
        if augmentation.copies:
            values += fetch((*key, augmentation, extraction.seed), copies)
    return _Reading(case.patient or file.patient_id(), int(span[0]), values, Sketch(*sketched) if sketched else None)
