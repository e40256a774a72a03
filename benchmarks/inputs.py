"""Generated cohorts of two sizes, made once and kept under build/. The large ones are ten times a usual cohort."""

import cv2
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from timing import HERE

from secondread.cohort.bulb_phantoms import GRADES, write_bulb_phantoms
from secondread.cohort.phantoms import CLASSES, chest

FOLDER = HERE.parent / "build" / "inputs"
FILMS, VOLUMES, ROWS, COLUMNS = (60, 4000), (24, 710), (60, 2000), 1000


def films(count):
    """JPEG files of 512 x 512, two to a patient."""

    def write(number):
        patient, label = 10_000 + number // 2, CLASSES[number // 2 % 3]
        cv2.imwrite(str(sheet.with_name(f"{number}.jpg")), chest(patient, label, number % 2, 512))
        return f"{number}.jpg", label, patient

    if not (sheet := FOLDER / f"films{count}" / "index.csv").exists():
        sheet.parent.mkdir(parents=True, exist_ok=True)
        rows = Parallel(-1, prefer="threads")(map(delayed(write), range(count)))
        pd.DataFrame(rows, columns=["image", "label", "patient"]).to_csv(sheet, index=False)
    return sheet


def volumes(count):
    """FLAIR and diffusion."""
    sheet = FOLDER / f"volumes{count}" / "index.csv"
    grades = {grade: round(share * count / sum(GRADES.values())) for grade, share in GRADES.items()}
    return sheet if sheet.exists() else write_bulb_phantoms(sheet.parent, grades)


def frame(rows, columns=COLUMNS):
    """Correlated columns, a tenth of which carry a weak signal."""
    rng, labels = np.random.default_rng(rows), np.arange(rows) % 2
    values = rng.standard_normal((rows, 30)) @ rng.standard_normal((30, columns)) + rng.normal(0, 3, (rows, columns))
    values[:, : columns // 10] += labels[:, None]
    return pd.DataFrame(values).add_prefix("f").assign(label=labels, patient=[f"p{row}" for row in range(rows)])


def table(rows, ending=".csv"):
    """`.txt` has semicolons and decimal commas."""
    if not (path := FOLDER / f"table{rows}{ending}").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        options = {"sep": ";", "decimal": ","} if ending == ".txt" else {}
        write = {".xlsx": "to_excel", ".parquet": "to_parquet"}.get(ending, "to_csv")
        getattr(frame(rows), write)(path, index=False, **options)
    return path
