"""The whole `acos` study of cxr-ozturk from the command line, beside the same steps in plain libraries.

The peer takes about ten minutes on two cores; `--no-peer` leaves it out.
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import DATA, HERE, PEER_PYTHON, SECONDREAD, measure

sheet = DATA / "cxr-ozturk" / "index.csv"
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    command = [*SECONDREAD, "run", sheet, "--classes", "No_findings,Pneumonia,Covid-19", "--quiet", "--out", folder]
    times = {}
    for title, cache in [("first use", "a"), ("kernels compiled", "b"), ("features cached", "b")]:
        times[title], peak, _ = measure(command, SECONDREAD_CACHE=folder / cache, NUMBA_CACHE_DIR=folder / "kernels")
        print(f"SecondRead, {title}: {times[title]:.1f} s, {peak:.0f} MB", flush=True)
    metrics = json.loads((folder / "results.json").read_text())["metrics"]
    print({name: round(metrics[name]["value"], 3) for name in ("accuracy", "balanced_accuracy", "auc")}, flush=True)
    if "--no-peer" not in sys.argv:
        seconds, _, scores = measure([PEER_PYTHON, HERE / "peer_study.py", sheet, folder / "recipe.toml"])
        print(f"scikit-image and scikit-learn: {seconds:.0f} s, {scores.strip()}")
        print("; ".join(f"{title}: {seconds / ours:.1f}x" for title, ours in times.items()))
