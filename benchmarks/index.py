"""Indexing a DICOM export, beside a pydicom loop on the same cores."""

import csv
import shutil
import sys
import tempfile
from io import BytesIO
from pathlib import Path

import pydicom
from pydicom.data import get_testdata_file
from timing import HERE, SECONDREAD, duration, head, measure, ratio, row, size

SLICES, SERIES_OF_A_PATIENT = 125, 4


def export(folder, files):
    """Copies of the CT header that pydicom ships, which has 258 elements, each with ids and a position of its own."""
    template = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    template.Rows = template.Columns = 16
    template.PixelData = bytes(2 * 16 * 16)
    template.PatientID, template.StudyInstanceUID = "P9000001", "1.2.9000001"
    template.SeriesInstanceUID, template.SOPInstanceUID = "1.2.9000002", "1.2.9000003"
    template.ImagePositionPatient = ["0", "0", "9000004"]
    template.save_as(buffer := BytesIO())
    for number in range(files):
        series, content = number // SLICES, buffer.getvalue()
        patient = series // SERIES_OF_A_PATIENT
        for mark, value in enumerate((patient, series, number, number % SLICES), 1):
            content = content.replace(b"900000%d" % mark, b"%d%06d" % (mark, value))
        (place := folder / f"{patient}" / "study" / f"{series}").mkdir(parents=True, exist_ok=True)
        (place / f"IM{number}").write_bytes(content)


def compare(folder, files):
    export(folder / "export", files)
    command, cache = [*SECONDREAD, "index", folder / "export", "--out", folder / "series.csv"], folder / "cache"
    peers, firsts, repeats = [], [], []
    for _ in range(2):
        shutil.rmtree(cache, ignore_errors=True)
        peers.append(measure([sys.executable, HERE / "peer_index.py", folder / "export"]))
        firsts.append(measure(command, SECONDREAD_CACHE=cache))
        repeats.append(measure(command, SECONDREAD_CACHE=cache))
    peer, first, again = map(min, (peers, firsts, repeats))
    with (folder / "series.csv").open() as file:
        assert {f"{one['series']} {one['slices']}" for one in csv.DictReader(file)} == set(peer.output.splitlines())
    times = (duration(one.seconds) for one in (peer, first))
    gain = f"**{ratio(peer.seconds, first.seconds)}**"
    row(f"{files:,}", *times, gain, size(first.megabytes), duration(again.seconds), ratio(first.seconds, again.seconds))


if __name__ == "__main__":
    head("Files", "pydicom", "Ours", "Ratio", "Peak memory", "Repeated", "Faster than our first")
    for count in (1000, 50_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), count)
