"""A whole study from the command line, beside the same steps and budget in the usual libraries.

    python studies.py acos|anosmia [--no-peer]

A peer takes five to eleven minutes on two cores.
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import DATA, HERE, PEER_PYTHON, SECONDREAD, measure

from secondread.cohort.bulb_phantoms import write_bulb_phantoms

recipe = sys.argv[1]
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    if recipe == "acos":
        sheet, classes = DATA / "cxr-ozturk" / "index.csv", "No_findings,Pneumonia,Covid-19"
    else:
        sheet, classes = write_bulb_phantoms(folder / "phantoms"), "Normal,Mild,Severe"
    command = [*SECONDREAD, "run", sheet, "--recipe", recipe, "--classes", classes, "--quiet", "--out", folder]
    times = {}
    for title, cache in [("first use", "a"), ("kernels compiled", "b"), ("features cached", "b")]:
        caches = {"SECONDREAD_CACHE": folder / cache, "NUMBA_CACHE_DIR": folder / "kernels"}
        times[title], peak, _ = measure(command, **caches)
        print(f"SecondRead, {title}: {times[title]:.1f} s, {peak:.0f} MB", flush=True)
    metrics = json.loads((folder / "results.json").read_text())["metrics"]
    print({name: round(metrics[name]["value"], 3) for name in ("accuracy", "balanced_accuracy", "auc")}, flush=True)
    if "--no-peer" not in sys.argv:
        peer = [PEER_PYTHON, HERE / f"peer_{recipe}.py", sheet, folder / "recipe.toml"]
        if recipe == "anosmia":
            peer.append(folder / "features.csv")
            measure([*SECONDREAD, "extract", sheet, "--features", recipe, "--quiet", "--out", peer[-1]], **caches)
        seconds, _, scores = measure(peer)
        print(f"Peer: {seconds:.0f} s, {scores.strip()}")
        print("; ".join(f"{title}: {seconds / ours:.1f}x" for title, ours in times.items()))
