"""pictologics or PyRadiomics on the jobs of ibsi.py, in its own environment. The last line printed is JSON.

python peer_ibsi.py pictologics|pyradiomics kernels REGION.npz...
python peer_ibsi.py pictologics|pyradiomics cohort SHEET.csv OUT.csv WORKERS all|usual
"""

import csv
import json
import sys
import tempfile
import timeit
from multiprocessing import Pool

import numpy as np


def best(job):
    return 1e3 * min(timeit.repeat(job, number=1, repeat=15 if sys.argv[1] == "pictologics" else 2))


def pictologics_kernels(given):
    from pictologics import Image
    from pictologics.features.morphology import calculate_morphology_features
    from pictologics.features.texture import calculate_all_texture_features

    levels, mask = given["levels"].astype(np.int32), (given["levels"] > 0).astype(np.uint8)
    images = [Image(array, tuple(given["spacing"]), (0.0, 0.0, 0.0)) for array in (mask, given["voxels"])]
    jobs = {
        "five textures": lambda: calculate_all_texture_features(
            levels, mask, 32, families=["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
        ),
        "six textures": lambda: calculate_all_texture_features(levels, mask, 32),
        "shape": lambda: calculate_morphology_features(*images),
    }
    values = jobs["six textures"]() | jobs["shape"]()
    return {"ms": {name: best(job) for name, job in jobs.items()}, "values": {k: float(v) for k, v in values.items()}}


def pyradiomics_kernels(given):
    import SimpleITK
    from radiomics import glcm, gldm, glrlm, glszm, ngtdm, shape

    levels, mask = (SimpleITK.GetImageFromArray(a.astype(np.int32)) for a in (given["levels"], given["levels"] > 0))
    for image in (levels, mask):
        image.SetSpacing(given["spacing"][::-1].tolist())
    five = glcm.RadiomicsGLCM, glrlm.RadiomicsGLRLM, glszm.RadiomicsGLSZM, ngtdm.RadiomicsNGTDM, gldm.RadiomicsGLDM
    jobs = {
        "five textures": lambda: [family(levels, mask, binWidth=1).execute() for family in five],
        "shape": lambda: shape.RadiomicsShape(levels, mask).execute(),
    }
    return {"ms": {name: best(job) for name, job in jobs.items()}}


def pictologics_cohort(cases, out, workers, everything):
    import pandas as pd
    from pictologics import RadiomicsPipeline

    families = ["intensity", "morphology", "texture", "histogram", "ivh"]
    asked = {"families": families, "include_spatial_intensity": everything, "include_local_intensity": everything}
    steps = [
        {"step": "discretise", "params": {"method": "FBN", "n_bins": 32}},
        {"step": "extract_features", "params": asked},
    ]
    pipeline = RadiomicsPipeline().add_config("ibsi", steps)
    if workers == 1:  # which leaves both cores to its own threads
        table = pd.DataFrame(
            [pipeline.run(case["image"], case["mask"], config_names=["ibsi"])["ibsi"] for case in cases]
        )
    else:
        with tempfile.TemporaryDirectory() as folder:
            cases = [case | {"subject_id": str(number)} for number, case in enumerate(cases)]
            table = pipeline.run_batch(cases, folder, ["ibsi"], workers, show_progress=False)
    table.to_csv(out, index=False)


def pyradiomics_case(case):
    from radiomics import featureextractor, setVerbosity

    setVerbosity(40)

    return featureextractor.RadiomicsFeatureExtractor(binCount=32, additionalInfo=False).execute(
        case["image"], case["mask"]
    )


def pyradiomics_cohort(cases, out, workers, everything):
    import pandas as pd

    with Pool(workers) as pool:
        pd.DataFrame(pool.map(pyradiomics_case, cases, 1)).to_csv(out, index=False)


if __name__ == "__main__":
    peer, job, *rest = sys.argv[1:]
    work = globals()[f"{peer}_{job}"]
    if job == "kernels":
        print(json.dumps([work(dict(np.load(path))) for path in rest]))
    else:
        with open(rest[0]) as sheet:
            work(list(csv.DictReader(sheet)), rest[1], int(rest[2]), rest[3] == "all")
