"""The pictures that a network is trained on, and their augmentation."""

import hashlib
import tempfile
import threading
import weakref
from typing import Any

import cv2
import numpy as np

from secondread.deep.settings import Network

_STRETCH = 0.15  # of a zoomed crop's sides, at most


class Pictures:
    """Each image is decoded once and kept in a temporary file, so that memory does not grow with the cohort.

    A case has a bag of pictures for each scan and region: one picture of a 2D image, or a volume's slices.
    """

    def __init__(self, side: int, bag_names: list[str]) -> None:
        self.bag_names = bag_names
        self._side, self._lock, self._digest = side, threading.Lock(), b""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.cases: list[int] = []
        self.bags: list[int] = []
        self.described: dict[str, list[np.ndarray]] = {}
        """By each network fine-tuned on them, so that none is trained twice even without a cache."""

    def __getstate__(self) -> dict[str, Any]:
        """For a worker on another machine."""
        return {
            "arguments": (self._side, self.bag_names),
            "bags": list(zip(self.cases, self.bags, strict=True)),
            "digest": self._digest,
            "pictures": [self[place] for place in range(len(self.cases))],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Pictures.__init__(self, *state["arguments"])
        self._file.writelines(picture.data for picture in state["pictures"])
        self.cases, self.bags = map(list, zip(*state["bags"], strict=True))
        self._digest = state["digest"]

    def add(self, case: int, bags: list[np.ndarray]) -> None:
        for bag, pictures in enumerate(bags):
            self._file.write(pictures.data)
            self._digest = hashlib.sha256(self._digest + len(pictures).to_bytes(4) + pictures.tobytes()).digest()
            self.cases += [case] * len(pictures)
            self.bags += [bag] * len(pictures)

    def digest(self) -> bytes:
        return self._digest

    def __getitem__(self, place: int) -> np.ndarray:
        picture = np.empty((self._side, self._side), np.uint8)
        with self._lock:
            self._file.seek(int(place) * picture.size)
            self._file.readinto(picture.data)
        return picture


def batches(places: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """One epoch. The last batch is filled from the first, since a small one would upset batch normalisation."""
    size = min(size, len(places))
    return np.resize(rng.permutation(places), (-(-len(places) // size), size))


def augmented(picture: np.ndarray, network: Network, rng: np.random.Generator) -> np.ndarray:
    """A random crop, flips, and a jitter of brightness and then contrast. Grey has no hue to jitter."""
    height = width = network.size
    if network.zoom:
        span, stretch = network.side * rng.uniform(1 - network.zoom, 1), np.exp(rng.uniform(-_STRETCH, _STRETCH))
        height, width = (min(network.side, int(length)) for length in (span * stretch, span / stretch))
    top, left = rng.integers([network.side - height + 1, network.side - width + 1])
    crop = cv2.resize(picture[top : top + height, left : left + width], (network.size, network.size))
    for flip in network.flips:
        crop = cv2.flip(crop, int(flip == "horizontal")) if rng.random() < 0.5 else crop
    brightness, contrast = rng.uniform(1 - network.jitter, 1 + network.jitter, 2)
    crop = cv2.convertScaleAbs(crop, alpha=brightness)
    return cv2.addWeighted(crop, contrast, crop, 0, (1 - contrast) * cv2.mean(crop)[0])
