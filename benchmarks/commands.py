"""Each command and Python call, on a small and a large input: seconds and peak memory.

`--large` times a study of 5,000 phantoms instead.
"""

import sys
import tempfile
from pathlib import Path

from timing import DATA, SECONDREAD, measure

from secondread.cohort.phantoms import write_phantoms

cohen, film = DATA / "cxr-cohen/index.csv", DATA / "cxr-ozturk/originals/No_findings/00001854_003.png"


def volume(number):
    folder = DATA / f"sts-sarcoma-mri/nifti/STS_{number}"
    return folder / "MR_T1_image.nii.gz", "--mask", folder / "MR_T1_mask.nii.gz"


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    model, out = folder / "ct/model.secondread", ["--quiet", "--out", folder / "out.csv"]
    calls = {
        "--help": ["--help"],
        "demo, first use": ["demo", "--out", folder / "demo"],
        "demo, again": ["demo", "--out", folder / "demo"],
        "check, 407 films": ["check", cohen],
        "check, cached": ["check", cohen],
        "extract, 1 film": ["extract", film, *out],
        "extract, 407 films": ["extract", cohen, *out],
        "extract, cached": ["extract", cohen, *out],
        "run, 407 films": ["run", cohen, "--folds", "3", "--quiet", "--out", folder / "ct"],
        "run, a 168 x 683 table": [
            "run",
            DATA / "radmlbench/datasets/Arita2018.gz",
            "--quiet",
            "--out",
            folder / "table",
        ],
        "extract, 1 volume, first use": ["extract", *volume("001"), *out],
        "extract, 1 volume": ["extract", *volume("002"), *out],
        "predict, 1 film": ["predict", model, film, *out],
        "predict, 407 films": ["predict", model, cohen, *out],
    }
    if "--large" in sys.argv:
        sheet = write_phantoms(folder / "large", patients=4000)
        calls = {"run, 5,000 phantoms": ["run", sheet, "--recipe", "acos", "--quiet", "--out", folder / "study"]}
    caches = {"SECONDREAD_CACHE": folder / "cache", "NUMBA_CACHE_DIR": folder / "kernels"}
    for title, arguments in calls.items():
        seconds, peak, _ = measure(SECONDREAD + arguments, **caches)
        print(f"| {title} | {seconds:.1f} s | {peak:.0f} MB |", flush=True)
    if "--large" in sys.argv:
        sys.exit()
    script = (
        "import sys, timeit, secondread; model = secondread.load_model(sys.argv[1]);"
        "print(min(timeit.repeat(lambda: model.predict(sys.argv[2]), number=1, repeat=20)))"
    )
    _, peak, seconds = measure([sys.executable, "-c", script, model, film], **caches)
    print(f"| Model.predict, 1 film, warm | {1000 * float(seconds):.0f} ms | {peak:.0f} MB |")
