"""For index.py: a pydicom loop over an export, on all cores. It prints how many files each series has."""

import os
import sys
from collections import Counter
from multiprocessing import Pool

import pydicom

WANTED = ["PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesDescription", "Modality", "Rows", "Columns"]


def series_of(path):
    header = pydicom.dcmread(path, stop_before_pixels=True)
    return tuple(str(header.get(name)) for name in WANTED)


if __name__ == "__main__":
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(sys.argv[1]) for name in names]
    with Pool() as pool:
        counts = Counter(pool.imap(series_of, paths, chunksize=500))
    for series, count in counts.items():
        print(series[2], count)
