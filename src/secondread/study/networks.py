"""Fine-tuning a network within one training part, and describing every case by it."""

import contextlib
import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondread.deep.pictures import Pictures
from secondread.deep.settings import Network
from secondread.evaluation.splits import Split
from secondread.features.cache import Cache
from secondread.features.embedding import names_of, pooled
from secondread.models.rows import class_weights
from secondread.models.tuning import Progress
from secondread.parallel import each
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset


class Tuned(NamedTuple):
    table: np.ndarray
    """As `Dataset.table`."""
    account: dict[str, Any]
    seconds: float
    graph: bytes
    """Empty unless it is kept."""


def tune_network(
    data: Dataset, cases: Split, recipe: Recipe, seed: list[int], kept: bool, jobs: int, progress: Progress
) -> Tuned:
    """The network learns from `cases.train`, and its best epoch is chosen on `cases.test`. The result is cached,
    so that an interrupted study goes on."""
    assert data.pictures
    pictures, network, cache = data.pictures, recipe.network, Cache()
    width = network.width(len(data.classes))
    columns = pd.Index(names_of(pictures.bag_names, width)).get_indexer(data.feature_names)
    owners, used = np.array(pictures.cases), np.isin(pictures.bags, columns // width)
    train, validation = (np.flatnonzero(np.isin(owners, side) & used) for side in cases)
    labels = np.where(np.isin(owners, np.concatenate(cases)), data.labels[owners], -1)
    weights = class_weights(labels[train], len(data.classes), recipe.decision.balance)
    lesson = (labels, train, validation, weights)
    settings = network.model_dump(exclude={"weights", "device"})
    key = (pictures.digest(), [array.tolist() for array in lesson], network.origin(), settings, seed, kept)
    checkpoint, done = cache.path(key).with_suffix(".checkpoint"), 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share
        progress(share)

    def compute() -> list[np.ndarray]:
        from secondread.deep.training import Lesson, fine_tune

        started = time.perf_counter()
        net, history = fine_tune(Lesson(pictures, *lesson, seed), network, checkpoint, advance)
        values, graph = _values(net, network, pictures, kept, jobs)
        bags = np.split(values, np.flatnonzero(np.diff(owners) | np.diff(pictures.bags)) + 1)
        table = np.array([pooled(bag) for bag in bags]).reshape(1, len(data.cases), -1)
        return [table, history, np.array([time.perf_counter() - started]), np.frombuffer(graph, np.uint8)]

    if checkpoint.stem not in pictures.described:
        pictures.described[checkpoint.stem] = cache.fetch(key, compute)
    table, history, seconds, graph = pictures.described[checkpoint.stem]
    with contextlib.suppress(OSError):
        checkpoint.unlink()
    progress(max(0, 1 - done))
    run, epoch = divmod(network.best_epoch(history, len(validation)), network.epochs)
    account = {
        "trained_on": len(cases.train),
        "validated_on": len(cases.test),
        "best_run": run + 1,
        "best_epoch": epoch + 1,
        "validation_accuracy": history[:, 0].reshape(network.runs, -1).tolist(),
    }
    table = np.where(columns < 0, data.table, table.take(columns, axis=2))  # the clinical columns stay
    return Tuned(table, account, float(seconds[0]), graph.tobytes())


def _values(net: Any, network: Network, pictures: Pictures, kept: bool, jobs: int) -> tuple[np.ndarray, bytes]:
    """A network that is kept describes the cases as `predict` will. That is also the fastest way on a CPU."""
    from secondread.deep.export import Described, export
    from secondread.deep.training import in_batches

    places, device = np.arange(len(pictures.cases)), next(net.parameters()).device
    if device.type != "cpu" and not kept:
        described = Described(net, network)
        return in_batches(lambda batch: described(batch)[0], pictures, places, device).numpy(), b""
    embedder = export(net, network)
    values = each(
        lambda part: [embedder(pictures[i]) for i in part], np.array_split(places, 1 + len(places) // 16), jobs
    )
    return np.vstack([row for part in values for row in part]), embedder.graph * kept
