"""Drawn olfactory bulbs in FLAIR and diffusion. They show that the code works, never that a diagnosis does."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from secondread.cohort.phantoms import PHANTOM_SITE

GRADES = {"Normal": 27, "Mild": 29, "Severe": 15}
_FLAIR, _DIFFUSION = ((64, 64, 12), (0.8, 0.8, 2.5)), ((28, 28, 14), (1.8, 1.8, 1.8))  # voxels, and millimetres
_DIRECTIONS, _B = 32, 1000.0


def write_bulb_phantoms(folder: Path, grades: dict[str, int] = GRADES) -> Path:
    """Writes scans, masks and their sheet, and returns the sheet's path."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["case,patient,label,site,image_flair,mask_flair,image_dti,mask_dti\n"]
    labels = [(grade, label) for grade, (label, count) in enumerate(grades.items()) for _ in range(count)]
    for subject, (grade, label) in enumerate(labels):
        name = f"subject{subject:02}"
        _write_subject(folder / name, grade, np.random.default_rng([2, subject]))
        files = [f"{name}/{scan}{ending}.nii.gz" for scan in ("flair", "dti") for ending in ("", "_mask")]
        rows.append(",".join([name, name, label, PHANTOM_SITE, *files]) + "\n")
    (folder / "index.csv").write_bytes("".join(rows).encode())
    return folder / "index.csv"


def _write_subject(folder: Path, grade: int, rng: np.random.Generator) -> None:
    """With severity the bulbs shrink, grow patchy and lose anisotropy. The grades overlap in each."""
    folder.mkdir(exist_ok=True)
    severity = grade + rng.normal(0, 0.3)
    shrinking, patchiness, disorder = severity + rng.normal(0, 0.4, 3)
    radii = np.array([3.2, 7.0, 2.9]) * (1 - 0.09 * shrinking) * rng.normal(1, 0.04, (2, 3))
    centres = np.array([[-6, 0, 0], [6, 0, 0]]) + rng.normal(0, 0.6, (2, 3))

    def grid(shape: tuple[int, ...], spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        affine = from_matvec(np.diag(spacing), -np.multiply(shape, spacing) / 2)
        points = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
        inside = [
            (((points - centre) / radius) ** 2).sum(axis=-1) <= 1 for centre, radius in zip(centres, radii, strict=True)
        ]
        return (inside[0] + 2 * inside[1]).astype(np.uint8), affine

    def save(name: str, voxels: np.ndarray, labels: np.ndarray, affine: np.ndarray) -> None:
        for ending, array in (("", voxels.round().astype(np.int16)), ("_mask", labels)):
            nibabel.save(nibabel.Nifti1Image(array, affine), folder / f"{name}{ending}.nii.gz")

    labels, affine = grid(*_FLAIR)
    patches = ndimage.gaussian_filter(rng.standard_normal(labels.shape), (1.2, 1.2, 0.4))
    bulbs = 300 + 15 * severity + (25 + 10 * patchiness) * patches / patches.std()
    flair = np.where(labels, bulbs, 120 + 10 * patches / patches.std()) * rng.normal(1, 0.06)
    save("flair", flair + rng.normal(0, 12, labels.shape), labels, affine)

    labels, affine = grid(*_DIFFUSION)
    height, turn = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS, np.arange(_DIRECTIONS) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - height**2)
    bvecs = np.vstack([np.zeros(3), np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])])
    along, across = 1.4e-3 - 0.06e-3 * disorder, 0.55e-3 + 0.09e-3 * disorder
    in_bulb = np.exp(-_B * bvecs**2 @ [across, along, across])
    signal = np.where(labels[..., None], 800 * in_bulb, 500 * np.exp(-_B * 1e-3 * (bvecs**2).sum(axis=1)))
    save("dti", np.hypot(signal + rng.normal(0, 15, signal.shape), rng.normal(0, 15, signal.shape)), labels, affine)
    np.savetxt(folder / "dti.bval", [[0] + [_B] * _DIRECTIONS], fmt="%d")
    np.savetxt(folder / "dti.bvec", bvecs.T, fmt="%.6f")
