"""Arrays kept between runs, by the content of an image and the settings that made them."""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import orjson
import PIL
import scipy
import skimage

from secondread.fingerprint import code_digest
from secondread.output import cache_folder, keep, kept


class Cache:
    """Safe to share between runs: an entry appears whole, and a damaged one is computed again."""

    def __init__(self) -> None:
        # Keyed by the code itself, so that no change to it can meet stale values.
        versions = [library.__version__ for library in (cv2, np, PIL, scipy, skimage)]
        code = hashlib.sha256(f"{versions} {code_digest()}".encode())
        self._folder = cache_folder().absolute() / "features" / code.hexdigest()[:16]
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds thumbnails of patients

    def path(self, key: Sequence[object]) -> Path:
        return self._folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]

    def fetch(self, key: Sequence[object], compute: Callable[[], Sequence[np.ndarray]]) -> list[np.ndarray]:
        if stored := kept(path := self.path(key)):
            return _unpack(stored)
        keep(path, _pack(arrays := list(compute())))
        return arrays


def _pack(arrays: list[np.ndarray]) -> bytes:
    """NumPy's own format takes longer to parse than the features take to read."""
    header = orjson.dumps([(array.dtype.str, array.shape, array.size) for array in arrays])
    return b"".join([header, b"\n", *(array.tobytes() for array in arrays)])


def _unpack(packed: bytes) -> list[np.ndarray]:
    header, _, body = packed.partition(b"\n")
    arrays, offset = [], 0
    for dtype, shape, size in orjson.loads(header):
        arrays.append(np.frombuffer(body, dtype, size, offset).reshape(shape).copy())
        offset += arrays[-1].nbytes
    return arrays
