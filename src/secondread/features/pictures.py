"""Describing a case that is one 2D image."""

import zlib
from functools import cache

import numpy as np

from secondread.errors import InputError, listed
from secondread.features.embedding import bag_of, names_of
from secondread.features.plan import Description, Fetch, Plan
from secondread.features.sets import EMBEDDING, PICTURE_SETS
from secondread.imaging.files import ImageFile
from secondread.imaging.likeness import Sketch, sketch
from secondread.imaging.scan import Scan

_DIM = 32  # an image with fewer grey levels than this between its ends has lost its texture


def describe_picture(scans: tuple[Scan, ...], plan: Plan, fetch: Fetch) -> Description:
    """Decodes the image once at most."""
    scan, preparation, augmentation = scans[0], plan.preparation, plan.augmentation
    if scan.image is None or Scan(image=scan.image).is_volume():
        raise InputError("This is a volume, where a 2D image is needed. Volumes take the anosmia recipe, with a mask.")
    if scan.modality and len(scans) > 1:
        raise InputError(f"It has the images {listed([one.modality for one in scans])}. Choose one with --image.")
    file, embedder = ImageFile(scan.image), plan.embedder
    grey = cache(lambda: file.decode().to_8bit(preparation.ct_window))
    prepared = cache(lambda: preparation.apply(grey()))

    def compute(image: np.ndarray) -> np.ndarray:
        return embedder(bag_of(image, plan.network)[0]) if embedder else PICTURE_SETS[plan.features.set].compute(image)

    def look() -> list[np.ndarray]:
        span = np.array([np.ptp(grey())])
        return [span, *sketch(grey())] if plan.sketches else [span]

    def copies() -> list[np.ndarray]:
        # Seeded by the pixels, so that a copy does not depend on the file's name, format or place.
        rng = np.random.default_rng([plan.seed, zlib.crc32(prepared().data)])
        return [compute(augmentation.apply(prepared(), rng)) for _ in range(augmentation.copies)]

    span, *sketched = fetch(("look", file.digest, preparation.ct_window, plan.sketches), look)
    described = Description(file.patient_id(), sketch=Sketch(*sketched) if sketched else None)
    if span[0] < _DIM:
        described.remarks.append("The image is blank or nearly so (12-bit values in a 16-bit file need scaling)")
    if scan.mask or len(scans) > 1:
        described.remarks.append("Masks and further images are not used, as the features are of one whole image")
    if plan.checking:
        return described
    if plan.features.set == EMBEDDING and not embedder:
        described.names, described.bags = [""], [bag_of(prepared(), plan.network)]
    else:
        key = (embedder.digest if embedder else plan.features.set, file.digest, preparation)
        described.values += fetch(key, lambda: [compute(prepared())])
        described.names = (
            names_of([""], len(described.values[0])) if embedder else PICTURE_SETS[plan.features.set].names
        )
        if augmentation.copies:
            described.values += fetch((*key, augmentation, plan.seed), copies)
    return described
