"""Describing a case that is one 2D image."""

import zlib
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from secondread.errors import InputError, listed
from secondread.features.appearance import border_of, look_of
from secondread.features.embedding import bag_of
from secondread.features.plan import Description, Fetch, Plan
from secondread.features.sets import EMBEDDING, PICTURE_SETS
from secondread.imaging.files import ImageFile
from secondread.imaging.likeness import Sketch, sketch
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import is_volume_file

_DIM = 32  # an image with fewer grey levels than this between its ends has lost its texture


def describe_picture(scans: tuple[Scan, ...], plan: Plan, fetch: Fetch) -> Description:
    """Decodes the image once at most."""
    scan, preparation, augmentation = scans[0], plan.preparation, plan.augmentation
    if scan.image is None or scan.series or is_volume_file(scan.image) or scan.image.is_dir():
        raise InputError("This is a volume, where a 2D image is needed. Give volumes a mask and a recipe for them.")
    if scan.modality and len(scans) > 1:
        raise InputError(f"It has the images {listed([one.modality for one in scans])}. Choose one with --image.")
    file, embedder = ImageFile(scan.image), plan.embedder
    grey = cache(lambda: preparation.grey(file.decode()))
    prepared = cache(lambda: preparation.apply(grey()))

    def compute(name: str, images: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        if embedder and name == EMBEDDING:
            return [embedder(bag_of(image, plan.network)[0]) for image in images()]
        return list(map(PICTURE_SETS[name].compute, images()))

    def look() -> list[np.ndarray]:
        found = [np.array([np.ptp(grey())])] + [look_of(grey()) for _ in range(plan.purpose != "extract")]
        if plan.purpose == "study":
            found += [border_of(grey()), np.array(grey().shape), *sketch(grey())]
        return found

    @cache
    def copies() -> list[np.ndarray]:
        # Seeded by the pixels, so that a copy does not depend on the file's name, format or place.
        rng = np.random.default_rng([plan.seed, zlib.crc32(prepared().data)])
        return [augmentation.apply(prepared(), rng) for _ in range(augmentation.copies)]

    span, *seen = fetch(("look", file.digest, preparation.ct_window, preparation.as_stored, plan.purpose), look)
    patient, origin = file.provenance()
    described = Description(patient, clues=dict(zip(("look", "border", "size"), seen, strict=False)), origin=origin)
    described.sketch = Sketch(*seen[3:]) if seen[3:] else None
    if span[0] < _DIM:
        described.remarks.append("The image is blank or nearly so")
    if scan.mask or len(scans) > 1:
        described.remarks.append("Masks and further images are not used, as the features are of one whole image")
    if plan.checking:
        return described
    if plan.features.set == EMBEDDING and not embedder:
        described.names, described.bags = [""], [bag_of(prepared(), plan.network)]
        return described
    parts = []
    for name in plan.features.sets:
        network = embedder if name == EMBEDDING else None
        key = (network.digest if network else name, file.digest, preparation)
        parts.append([*fetch(key, partial(compute, name, lambda: [prepared()]))])
        if augmentation.copies:
            parts[-1] += fetch((*key, augmentation, plan.seed), partial(compute, name, copies))
        described.names += network.names if network else PICTURE_SETS[name].names
    described.values = [np.concatenate(version) for version in zip(*parts, strict=True)]
    return described
