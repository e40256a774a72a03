"""The b-values and directions of a diffusion scan."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from secondread.errors import InputError
from secondread.imaging.volumes.files import stem
from secondread.text import decode

UNWEIGHTED = 50  # s/mm2; scanners record small b-values for unweighted volumes


class Gradients(NamedTuple):
    frames: np.ndarray
    """Those of the scan's volumes that the fit uses."""
    bvals: np.ndarray
    bvecs: np.ndarray


def sidecar(image: Path, kind: str) -> Path | None:
    """The .bval or .bvec file of the same stem, or FSL's bvals or bvecs."""
    names = [f"{stem(image)}.{ending}" for ending in (kind, kind.upper(), f"{kind}s")] + [f"{kind}s"]
    return next((image.with_name(name) for name in names if image.with_name(name).is_file()), None)


def read_gradients(bval: Path, bvec: Path, frames: int) -> Gradients:
    bvals, bvecs = _numbers(bval).ravel(), np.nan_to_num(_numbers(bvec))
    bvecs = bvecs.T if len(bvecs) == 3 else bvecs
    if bvecs.shape != (frames, 3) or len(bvals) != frames:
        raise InputError(
            f"The scan has {frames} volumes, '{bval.name}' {len(bvals)} b-values and '{bvec.name}' "
            f"{bvecs.size / 3:g} vectors. Give one of each for every volume."
        )
    if not (bvals >= 0).all() or not np.isfinite(bvals).all():
        raise InputError(f"'{bval.name}' has a b-value that is negative or no number. Export it again.")
    if bvals.max() <= UNWEIGHTED:
        raise InputError(f"The largest b-value in '{bval.name}' is {bvals.max():g}. Give them in s/mm2, such as 1000.")
    lengths = np.linalg.norm(bvecs, axis=1)
    # A weighted volume with no direction is a trace image, which the scanner derived from the others.
    kept = np.flatnonzero((bvals <= UNWEIGHTED) | (lengths > 1e-3))
    if not (lengths[bvals > UNWEIGHTED] > 1e-3).any():  # there are only those
        return Gradients(np.arange(frames), bvals, bvecs * 0)
    # A vector well short of unit length encodes a lower b-value; one near it was merely rounded.
    bvals = np.where((np.abs(lengths - 1) > 0.02) & (bvals > UNWEIGHTED), bvals * lengths**2, bvals)
    return Gradients(kept, bvals[kept], bvecs[kept] / np.maximum(lengths[kept, None], 1e-3))


def _numbers(path: Path) -> np.ndarray:
    try:
        if path.stat().st_size > 1 << 20:
            raise ValueError("it is over the limit of 1 MiB")
        lines = decode(path.read_bytes()).replace(",", " ").replace(";", " ").splitlines()
        return np.array([line.split() for line in lines if line.strip() and not line.startswith("#")], float, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"'{path}' cannot be read as rows of numbers ({error}). Give FSL's format.") from None
