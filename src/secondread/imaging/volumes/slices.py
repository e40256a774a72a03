"""Numbered pictures, one for each slice."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from secondread.errors import InputError
from secondread.imaging.files import read_image
from secondread.imaging.volumes.volume import Volume


def open_slices(paths: list[Path], as_mask: bool) -> Volume:
    numbers = _numbers(paths) if len(paths) > 1 else [*map(int, re.findall(r"\d+", paths[0].stem)), 1][:1]
    numbers, paths = map(list, zip(*sorted(zip(numbers, paths, strict=True)), strict=True))
    shape = read_image(paths[0]).pixels.T.shape

    def planes() -> Iterator[np.ndarray]:
        for path in paths:
            try:
                plane = read_image(path, as_mask).intensities().T
            except InputError as error:
                raise InputError(f"In '{path.name}': {error}") from None
            if plane.shape != shape:
                raise InputError(f"'{path.name}' differs in size from '{paths[0].name}'. Export the slices alike.")
            yield plane

    lossy = paths[0].suffix.lower() in (".jpg", ".jpeg")
    return Volume(
        (*shape, len(paths)),
        np.eye(4),
        planes,
        placed=False,
        measured=False,
        numbers=tuple(numbers),
        lossy=lossy,
        slice_axis=2,
    )


def _numbers(paths: list[Path]) -> list[int]:
    """The one number that differs from name to name."""
    found = [list(map(int, re.findall(r"\d+", path.stem))) for path in paths]
    if len({len(numbers) for numbers in found}) == 1:
        for column in reversed(list(zip(*found, strict=True))):
            if len(set(column)) == len(paths):
                return list(column)
    raise InputError("The pictures in this folder are not numbered as one stack. Name them 1.png, 2.png and so on.")
