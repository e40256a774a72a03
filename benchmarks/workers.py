"""One study on one Dask worker and on two, over loopback, with an empty cache each time."""

import os
import tempfile
import time

from distributed import LocalCluster
from timing import FILMS, duration, head, ratio, row

import secondread

if __name__ == "__main__":
    seconds, predictions = {}, []
    for workers in (1, 2):
        options = {
            "n_workers": workers,
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
        }
        with tempfile.TemporaryDirectory() as folder, LocalCluster(**options) as cluster:
            os.environ["SECONDREAD_CACHE"], started = f"{folder}/cache", time.perf_counter()
            study = secondread.run(FILMS, f"{folder}/out", "acos", scheduler=cluster.scheduler_address, quiet=True)
            seconds[workers] = time.perf_counter() - started
        predictions.append(study.predictions)
    assert predictions[0].equals(predictions[1])
    head("Study", "One worker", "Two", "Ratio")
    row("`acos` on `cxr-ozturk`", *map(duration, seconds.values()), ratio(seconds[1], seconds[2]))
