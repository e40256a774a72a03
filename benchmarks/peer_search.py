"""One search in mafese, which prints its seconds and its hold-out. Run by search.py in its own environment."""

import json
import sys
import time

import numpy as np
from mafese import MhaSelector

table = np.load(sys.argv[1])
X, y, times = table["X"], table["y"], []
for seed in range(3):
    selector = MhaSelector(
        estimator="knn", optimizer="OriginalAO", optimizer_paras={"epoch": 20, "pop_size": 15}, seed=seed, verbose=False
    )
    start = time.perf_counter()
    selector.fit(X, y, test_size=0.2)
    times.append(time.perf_counter() - start)
row_of = {row.tobytes(): number for number, row in enumerate(X)}
data = selector.optimizer.problem.data
train, test = ([row_of[row.tobytes()] for row in part] for part in (data.X_train, data.X_test))
mask = selector.selected_feature_masks
accuracy = selector.estimator.fit(data.X_train[:, mask], data.y_train).score(data.X_test[:, mask], data.y_test)
print(json.dumps([times, train, test, mask.tolist(), accuracy]))
