"""The set `ibsi` against pictologics and PyRadiomics.

python benchmarks/ibsi.py kernels   # textures and shape, one thread, with the values compared
python benchmarks/ibsi.py cohort    # 49 sarcomas from files to a table, on both cores
python benchmarks/ibsi.py first     # one volume with nothing compiled; pictologics takes many minutes
python benchmarks/ibsi.py growth    # time and memory against the number of voxels
"""

import json
import re
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage
from threadpoolctl import threadpool_limits
from timing import DATA, HERE, PEER_PYTHON, PICTOLOGICS_PYTHON, SECONDREAD, measure, milliseconds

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
        "six textures, averaged": lambda x: textures(x[0], x[2], TEXTURES, ["3D_avg"]),
        "shape": lambda x: morphology(x[2], x[1], x[2], x[3]),
    }
    for number, region in enumerate(given):
        print(f"{region[2].sum():,} voxels")
        for title, job in jobs.items():
            with threadpool_limits(1):
                ours = milliseconds(job, [region], 25)
            times = {name: found[number]["ms"].get(title) for name, found in theirs.items()}
            print(f"  {title}: {ours:.2f} ms", *(f"| {n} {t:.2f} ms, {t / ours:.1f}x" for n, t in times.items() if t))
        values = jobs["six textures"](region) | jobs["shape"](region)
        print("  differ:", disagreements(values, theirs["pictologics"][number]["values"]))


def cohort(folder):
    out = folder / "ours.csv"
    for copies in (1, 10):
        pd.DataFrame(SARCOMAS * copies, columns=["image", "mask"]).to_csv(sheet := folder / "index.csv", index=False)
        print(f"{49 * copies} cases")
        for kind, families in (("usual", USUAL), ("all", FAMILIES)):
            command = [
                *SECONDREAD,
                "extract",
                sheet,
                "--features",
                "ibsi",
                "--aggregations",
                "3D_comb",
                "--ivh-bins",
                "32",
                "--quiet",
                "--out",
                out,
            ]
            # A file in place of the cache's folder, so that nothing is ever found there.
            ours = min(
                measure([*command, "--families", ",".join(families)], SECONDREAD_CACHE=sheet)[:2] for _ in range(2)
            )
            theirs = min(
                peer("pictologics", "cohort", sheet, folder / "theirs.csv", workers, kind)[:2] for workers in (2, 1)
            )
            print(
                f"  {kind}: {ours[0]:.1f} s, {ours[1]:.0f} MB",
                f"| pictologics {theirs[0]:.1f} s, {theirs[1]:.0f} MB, {theirs[0] / ours[0]:.1f}x",
            )
        if copies == 1:
            print(
                "  differ:",
                disagreements(
                    *(
                        pd.read_csv(name).select_dtypes("number").iloc[0].to_dict()
                        for name in (out, folder / "theirs.csv")
                    )
                ),
            )
            seconds = peer("pyradiomics", "cohort", sheet, folder / "theirs.csv", 2, "usual")[0]
            print(f"  pyradiomics, its 107 features: {seconds:.1f} s")


def first(folder):
    pd.DataFrame(SARCOMAS[:1], columns=["image", "mask"]).to_csv(sheet := folder / "index.csv", index=False)
    empty = {"NUMBA_CACHE_DIR": folder / "kernels", "SECONDREAD_CACHE": folder / "cache"}
    ours = measure([*SECONDREAD, "extract", sheet, "--features", "ibsi", "--out", folder / "ours.csv"], **empty)[0]
    print(f"ours {ours:.1f} s", flush=True)
    for name in reversed(PEERS):
        seconds = peer(name, "cohort", sheet, folder / "theirs.csv", 1, "all", **empty)[0]
        print(f"{name} {seconds:.1f} s, {seconds / ours:.1f}x", flush=True)


def growth(folder):
    for voxels in (2e4, 2e4, 2e5, 2e6, 2e7):
        side = round((voxels * 6 / np.pi) ** (1 / 3))
        noise = ndimage.gaussian_filter(np.random.default_rng(int(time.time())).normal(0, 400, (side + 20,) * 3), 1)
        ball = (
            sum(np.square(axis - side / 2 - 10) for axis in np.ogrid[: side + 20, : side + 20, : side + 20])
            < side**2 / 4
        )
        for name, array in (("image", noise.astype(np.int16)), ("mask", ball.astype(np.uint8))):
            nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), folder / f"{name}.nii")
        tracemalloc.start()
        started = time.perf_counter()
        secondread.extract(folder / "image.nii", "ibsi", mask=folder / "mask.nii", quiet=True)
        seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1] / 1e6
        print(f"{ball.sum():,} voxels: {seconds:.2f} s, {peak:.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {job.__name__: job for job in (kernels, cohort, first, growth)}[sys.argv[1]](Path(scratch))
