"""A whole search against mafese's: Aquila, 15 agents, 20 iterations, 5-NN on mafese's own hold-out, all cores."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scorer import TABLES, problem
from timing import HERE, MAFESE_PYTHON, duration, head, measure, ratio, row

from secondread import SubsetScorer, SwarmSelector

head("Rows x columns", "mafese", "Ours", "Ratio", "Subsets that we score", "Ours with 5 folds")
for rows, width, share in TABLES["targets"]:
    X, y, *_ = problem(rows, width, share)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(table := Path(folder) / "table.npz", X=X, y=y)
        peer, train, test, mask, accuracy = json.loads(measure([MAFESE_PYTHON, HERE / "peer_search.py", table])[2])
    assert np.isclose(SubsetScorer(X, y, [(train, test)]).errors(mask)[0], 1 - accuracy)
    seconds, distinct = np.zeros((2, 3)), []
    for place, seed in np.ndindex(2, 3):
        start = time.perf_counter()
        selector = SwarmSelector("aquila", 15, 20, [[(train, test)], 5][place], seed, device="cpu").fit(X, y)
        seconds[place, seed] = time.perf_counter() - start
        distinct.append(selector.evaluations_)
    (ours, folds), peer = np.median(seconds, axis=1), np.median(peer)
    times = duration(peer), duration(ours), f"**{ratio(peer, ours)}**"
    row(f"{rows:,} x {width:,}", *times, f"{np.mean(distinct[:3]):.0f}", duration(folds))
