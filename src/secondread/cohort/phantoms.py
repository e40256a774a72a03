"""Drawn chest films. They show that the code works, never that a diagnosis does."""

from pathlib import Path

import cv2
import numpy as np

PHANTOM_SITE = "secondread-phantom"
PHANTOM_NOTE = "The study used generated phantoms. They show that the code works, never that a diagnosis does."
CLASSES = ["Normal", "Focal", "Diffuse"]


def chest(patient: int, finding: str, film: int = 0, side: int = 256) -> np.ndarray:
    """A patient's films share their anatomy, and differ in position, exposure and noise."""
    body, day = np.random.default_rng([0, patient]), np.random.default_rng([1, patient, film])
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].astype(np.float32)

    def blob(across: float, down: float, width: float, height: float, edge: float) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh((1 - np.hypot((x - across) / width, (y - down) / height)) / edge)

    def clouds(rng: np.random.Generator, cells: int) -> np.ndarray:
        return cv2.resize(rng.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)

    width, height = body.uniform(0.26, 0.32), body.uniform(0.55, 0.68)
    lungs = blob(-0.4, -0.05, width, height, 0.1) + blob(0.4, -0.05, width, height, 0.1)
    lungs *= 1 - blob(0.12, 0.3, body.uniform(0.24, 0.33), 0.3, 0.12)
    ribs = np.sin((y - body.uniform(0.2, 0.5) * x**2) * body.uniform(26, 34) + body.uniform(0, 6)) ** 2
    grey = 0.08 + 0.62 * blob(0, 0.2, 0.92, 1.3, 0.08) + 0.1 * blob(0, 0, 0.09, 2, 0.4)
    grey += lungs * (0.06 * ribs - 0.45) + 0.015 * clouds(body, 12) + 0.012 * clouds(body, 64)
    strength = body.uniform(0.3, 1)  # the faintest findings are easy to miss
    if finding == "Focal":
        grey += 0.4 * strength * lungs * blob(body.choice([-0.42, 0.48]), body.uniform(0, 0.3), 0.22, 0.25, 0.4)
    elif finding == "Diffuse":
        grey += strength * lungs * np.abs(x) * (0.25 + 0.06 * clouds(body, 28))
    pose = cv2.getRotationMatrix2D((side / 2, side / 2), day.normal(0, 1.5), day.uniform(0.97, 1.03))
    pose[:, 2] = pose[:, 2] + day.normal(0, 0.01 * side, 2)
    grey = cv2.warpAffine(grey.astype(np.float32), pose, (side, side), borderMode=cv2.BORDER_REPLICATE)
    grey = grey * day.uniform(0.9, 1.1) + 0.01 * clouds(day, 80) + 0.008 * day.standard_normal(grey.shape)
    return np.clip(np.rint(255 * grey), 0, 255).astype(np.uint8)


def write_phantoms(folder: Path, patients: int = 120) -> Path:
    """Writes films and their sheet, and returns the sheet's path. Every fourth patient has two films."""
    rows = []
    for patient in range(patients):
        label = CLASSES[patient % len(CLASSES)]
        for film in range(1 + (patient % 4 == 0)):
            image = f"{label}/phantom{patient:03}_{film}.png"
            (folder / label).mkdir(parents=True, exist_ok=True)
            (folder / image).write_bytes(cv2.imencode(".png", chest(patient, label, film))[1].tobytes())
            rows.append(f"{image},{label},phantom{patient:03},{PHANTOM_SITE}\n")
    (folder / "index.csv").write_bytes("".join(["image,label,patient,site\n", *rows]).encode())
    return folder / "index.csv"
