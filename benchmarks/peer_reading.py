"""For commands.py: a cohort's files decoded by the usual libraries, on all cores, and nothing else."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd


def decode(name):
    if name.endswith(".jpg"):
        import cv2

        return cv2.imread(str(path.parent / name), cv2.IMREAD_GRAYSCALE).shape
    import nibabel

    return nibabel.load(path.parent / name).get_fdata().shape


path = Path(sys.argv[1])
table = {
    ".csv": lambda: pd.read_csv(path),
    ".txt": lambda: pd.read_csv(path, sep=";", decimal=","),
    ".xlsx": lambda: pd.read_excel(path, engine="calamine"),
    ".parquet": lambda: pd.read_parquet(path),
}[path.suffix]()
with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(decode, table.filter(regex="^(image|mask)").to_numpy().ravel()))
