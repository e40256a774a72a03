"""`SubsetScorer` against scikit-learn: the 5-fold 5-NN error of each of 15 random subsets."""

import sys
import timeit

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits
from timing import duration, head, main, measure, ratio, row, size

from secondread import SubsetScorer

AGENTS = 15
TABLES = {
    "targets": [(71, 406, 0.5), (425, 128, 0.5), (5144, 128, 0.5), (2088, 8196, 0.5)],
    "sizes": [
        (30, 50, 0.5),
        (200, 2000, 0.5),
        (1000, 1000, 0.5),
        (1500, 20, 0.5),
        (600, 30000, 0.5),
        (15238, 128, 0.5),
    ],
    "masks": [(rows, width, share) for rows, width in [(5144, 128), (2088, 8196)] for share in (0.02, 0.1, 0.95)],
}


def problem(rows, width, share):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((rows, width)), rng.integers(2, size=rows)
    X[:, : width // 10] += 0.4 * y[:, None]
    masks = rng.random((AGENTS, width)) < share
    masks[:, 0] |= ~masks.any(axis=1)
    return X, y, list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)), masks


def best(function):
    """Seconds: the best of as many calls as fit in about a second, and at least three."""
    first = timeit.timeit(function, number=1)
    return min(first, *timeit.repeat(function, number=1, repeat=max(2, min(200, int(1 / first)))))


def scikit_learn(X, y, splits, mask):
    kept = X[:, mask]
    return np.concatenate(
        [KNeighborsClassifier().fit(kept[a], y[a]).predict(kept[b]) != y[b] for a, b in splits]
    ).mean()


def against_scikit_learn(rows, width, share):
    X, y, splits, masks = problem(rows, width, share)
    times = {}
    for jobs in (1, None):
        scorer = SubsetScorer(X, y, splits, n_jobs=jobs, device="cpu")
        errors = scorer.errors(masks)
        with threadpool_limits(jobs):
            assert np.allclose(errors[:3], [scikit_learn(X, y, splits, mask) for mask in masks[:3]], rtol=0, atol=1e-12)
            peer = best(lambda: scikit_learn(X, y, splits, masks[0]))
        times[jobs] = peer, best(lambda s=scorer: s.errors(masks)) / AGENTS, best(lambda s=scorer: s.errors(masks[0]))
    peer, ours, alone = times[1]
    ratios = f"**{ratio(peer, ours)}**", ratio(*times[None][:2]), ratio(peer, alone)
    row(f"{rows:,} x {width:,}", f"{share:.0%}", duration(peer), duration(ours), *ratios)


def against_pytorch(rows, width):
    import torch

    X, y, splits, masks = problem(rows, width, 0.5)
    scorer, fold = SubsetScorer(X, y, splits, device="cuda"), np.empty(rows, int)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    table, labels, folds = (torch.as_tensor(a, device="cuda") for a in (X.astype(np.float32), y, fold))
    same = folds[:, None] == folds

    def plain(mask):
        kept = table[:, torch.as_tensor(np.flatnonzero(mask), device="cuda")]
        distances = torch.addmm(kept.square().sum(1), kept, kept.T, alpha=-2).masked_fill_(same, torch.inf)
        return ((labels[distances.topk(5, largest=False).indices].sum(1) > 2) != labels).float().mean().item()

    assert np.allclose(scorer.errors(masks), list(map(plain, masks)), rtol=0, atol=3 / rows)
    peer, ours = best(lambda: list(map(plain, masks))) / AGENTS, best(lambda: scorer.errors(masks)) / AGENTS
    row(f"{rows:,} x {width:,}", duration(peer), duration(ours), ratio(peer, ours))


def cpu(folder):
    head("Rows x columns", "Kept", "scikit-learn, one thread", "Ours", "Ratio", "On both cores", "Alone, one thread")
    for table in [table for tables in TABLES.values() for table in tables]:
        against_scikit_learn(*table)
    done = measure([sys.executable, __file__, "largest"])
    print(f"\nFifteen subsets of 50,000 x 128 take {duration(done.seconds)} and {size(done.megabytes)}.")


def gpu(folder):
    head("Rows x columns", "Plain PyTorch", "Ours", "Ratio")
    against_pytorch(2088, 8196)
    against_pytorch(15238, 128)


def largest(folder):
    X, y, splits, masks = problem(50_000, 128, 0.5)
    SubsetScorer(X, y, splits, device="cpu").errors(masks)


if __name__ == "__main__":
    main(cpu, gpu, largest)
