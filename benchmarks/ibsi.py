"""The set `ibsi` against pictologics and PyRadiomics."""

import json
import os
import re
import time
import tracemalloc
from itertools import product

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage
from threadpoolctl import threadpool_limits
from timing import (
    DATA,
    HERE,
    PEER_PYTHON,
    PICTOLOGICS_PYTHON,
    SECONDREAD,
    duration,
    head,
    main,
    measure,
    milliseconds,
    ratio,
    row,
    size,
)

import secondread
from secondread.features.ibsi.morphology import morphology
from secondread.features.ibsi.settings import FAMILIES, TEXTURES
from secondread.features.ibsi.texture import textures
from secondread.features.levels import grey_levels
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.reading import read_regions

PEERS = {"pictologics": PICTOLOGICS_PYTHON, "pyradiomics": PEER_PYTHON}
CT = DATA / "ibsi-1/ibsi_1_ct_radiomics_phantom/nifti"
SARCOMAS = [
    (case / "MR_T1_image.nii.gz", case / "MR_T1_mask.nii.gz") for case in sorted(DATA.glob("sts-sarcoma-mri/nifti/*"))
]
REGIONS = [
    (DATA / "pyradiomics-cases/data/brain1_image.nrrd", DATA / "pyradiomics-cases/data/brain1_label.nrrd"),
    (CT / "image/phantom.nii.gz", CT / "mask/mask.nii.gz"),
    max(SARCOMAS, key=lambda pair: pair[0].stat().st_size),
]
CODES = dict(re.findall(r"`(\w+)` (\w{3,4}) \|", (HERE.parent / "docs/ibsi-features.md").read_text("utf-8")))
USUAL = [family for family in FAMILIES if family not in ("spatial", "local")]  # pictologics' default


def peer(name, *arguments, **environment):
    return measure([PEERS[name], HERE / "peer_ibsi.py", name, *arguments], **environment)


def disagreements(ours, theirs):
    """By the codes in docs/ibsi-features.md."""
    theirs = {name.rpartition("_")[2]: value for name, value in theirs.items()}
    codes = {name: CODES[re.sub("_3D.*", "", name)] for name in ours}
    codes |= {"ih_p10": "1PR", "ih_p90": "GPMT", "szm_sze_3D": "P001"}  # as pictologics has them
    pairs = {name: (ours[name], theirs[code]) for name, code in codes.items() if name in ours and code in theirs}
    return {name: tuple(np.round(pair, 4).tolist()) for name, pair in pairs.items() if not np.isclose(*pair, rtol=1e-5)}


def kernels(folder):
    given = []
    for number, (image, mask) in enumerate(REGIONS):
        region = read_regions(Scan(image=image, mask=mask), None, [])[0].image.only()
        voxels, inside = np.ascontiguousarray(region.voxels[..., 0].T), np.ascontiguousarray(region.labels.T != 0)
        levels = np.zeros(inside.shape, np.uint16)
        levels[inside] = grey_levels(voxels[inside], 32, 0)
        given.append((levels, voxels, inside, region.spacing[::-1]))
        np.savez(folder / f"{number}.npz", levels=levels, voxels=voxels, spacing=region.spacing[::-1])
    one = {"NUMBA_NUM_THREADS": 1, "PICTOLOGICS_NUM_THREADS": 1, "OMP_NUM_THREADS": 1}
    files = sorted(folder.glob("*.npz"))
    theirs = {name: json.loads(peer(name, "kernels", *files, **one)[2].splitlines()[-1]) for name in PEERS}
    five = [family for family in TEXTURES if family != "gldzm"]
    jobs = {
        "five textures": lambda x: textures(x[0], x[2], five, ["3D_comb"]),
        "six textures": lambda x: textures(x[0], x[2], TEXTURES, ["3D_comb"]),
        "shape": lambda x: morphology(x[2], x[1], x[2], x[3]),
    }
    head("Job", "Voxels", "Ours", "pictologics", "Ratio", "PyRadiomics")
    for title, job in jobs.items():
        for number, region in enumerate(given):
            with threadpool_limits(1):
                ours = milliseconds(job, [region], 15)
            fast, slow = (found[number]["ms"].get(title) for found in theirs.values())
            times = duration(ours / 1e3), duration(fast / 1e3), f"**{ratio(fast, ours)}**"
            row(title.capitalize(), f"{region[2].sum():,}", *times, duration(slow / 1e3) if slow else "")
            differing = disagreements(job(region), theirs["pictologics"][number]["values"])
            assert title == "shape" or not differing, differing


def _sheet(folder, cases):
    pd.DataFrame(cases, columns=["image", "mask"]).to_csv(sheet := folder / "index.csv", index=False)
    return sheet


def cohort(folder):
    head("Sarcomas", "Families", "Ours", "pictologics", "Ratio", "PyRadiomics, its 107 features")
    for copies, (kind, families) in product((1, 10), {"all": FAMILIES, "usual": USUAL}.items()):
        sheet, out = _sheet(folder, SARCOMAS * copies), folder / "theirs.csv"
        options = f"--features ibsi --aggregations 3D_comb --ivh-bins 32 --families {','.join(families)}".split()
        command = [*SECONDREAD, "extract", sheet, *options, "--out", folder / "ours.csv"]
        # A file in place of the cache's folder, so that nothing is ever found there.
        ours = min(measure(command, SECONDREAD_CACHE=sheet) for _ in range(2))
        theirs = min(peer("pictologics", "cohort", sheet, out, workers, kind) for workers in (2, 1))
        slow = peer("pyradiomics", "cohort", sheet, out, 2, kind) if (copies, kind) == (1, "all") else None
        cells = [f"{duration(one.seconds)}, {size(one.megabytes)}" for one in (ours, theirs)]
        gain = f"**{ratio(theirs.seconds, ours.seconds)}**"
        row(49 * copies, kind.capitalize(), *cells, gain, duration(slow.seconds) if slow else "")


def first(folder):
    sheet, empty = _sheet(folder, SARCOMAS[:1]), {"NUMBA_CACHE_DIR": folder / "kernels", "SECONDREAD_CACHE": folder}
    ours = measure([*SECONDREAD, "extract", sheet, "--features", "ibsi", "--out", folder / "ours.csv"], **empty).seconds
    compiling, built = (peer(name, "cohort", sheet, folder / "theirs.csv", 1, "all", **empty).seconds for name in PEERS)
    head("Job", "Ours", "pictologics", "Ratio", "PyRadiomics")
    times = duration(ours), duration(compiling), f"**{ratio(compiling, ours)}**", duration(built)
    row("One volume, with no kernel compiled", *times)


def growth(folder):
    os.environ["SECONDREAD_CACHE"] = str(folder / "cache")
    secondread.extract(SARCOMAS[0][0], "ibsi", mask=SARCOMAS[0][1], quiet=True)
    head("A ball's voxels", "Time", "Arrays")
    for voxels in (2e4, 2e5, 2e6, 2e7):
        side = round((voxels * 6 / np.pi) ** (1 / 3))
        noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 400, (side + 20,) * 3), 1)
        squares = sum(np.square(axis - side / 2 - 10) for axis in np.ogrid[: side + 20, : side + 20, : side + 20])
        ball = squares < side**2 / 4
        for name, array in (("image", noise.astype(np.int16)), ("mask", ball.astype(np.uint8))):
            nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), folder / f"{name}.nii")
        tracemalloc.start()
        started = time.perf_counter()
        secondread.extract(folder / "image.nii", "ibsi", mask=folder / "mask.nii", quiet=True)
        row(
            f"{ball.sum():,}", duration(time.perf_counter() - started), size(tracemalloc.get_traced_memory()[1] / 2**20)
        )
        tracemalloc.stop()


if __name__ == "__main__":
    main(kernels, cohort, first, growth)
