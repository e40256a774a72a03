"""Tuning classifiers on a training part's inner folds."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from secondread.evaluation.splits import Split
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.classifiers.base import Arrays, Classifier, highest, scores_of
from secondread.models.decision import Decision, grid
from secondread.models.rows import Rows, Training
from secondread.models.spaces import Range, Shape, Space, Value

Progress = Callable[[float], None]
_WORTH_KEEPING = 1 << 20  # values; the folds of a smaller table are cut and sorted once for all trials


class Trial(NamedTuple):
    classifier: Classifier
    scaler: str
    scores: np.ndarray
    """Out of fold, for the test rows of one split after another."""
    merit: float


class InnerFolds:
    """Scores candidates on the inner folds of one scaled table."""

    def __init__(self, training: Training, splits: list[Split], seed: int, scaler: str = "") -> None:
        self.training, self.splits, self.seed, self._scaler = training, splits, seed, scaler
        self.truth = training.labels[np.concatenate([split.test for split in splits])]
        self.weights = training.class_weights(self.truth)[self.truth]
        self._kept: list[tuple[Training, Rows]] = []
        self.seconds: dict[type, float] = defaultdict(float)
        """Spent on each kind of classifier."""

    def merit(self, predicted: np.ndarray) -> float:
        """Accuracy, which the class weights turn into balanced accuracy."""
        return round(float(self.weights @ (predicted == self.truth) / self.weights.sum()), 12)

    def parts(self, kernels: bool) -> Iterator[tuple[Training, Rows]]:
        cut = (self.training.split(*split, kernels) for split in self.splits)
        if len(self.splits) * len(self.training.values) * max(self.training.values.shape) < _WORTH_KEEPING:
            self._kept = self._kept or list(cut)
        return iter(self._kept or cut)

    def fit(self, classifier: Classifier, training: Training) -> Arrays:
        started, fitted = time.perf_counter(), classifier.fit(training, self.seed)
        self.seconds[type(classifier)] += time.perf_counter() - started
        return fitted

    def run(self, candidates: list[Classifier], progress: Progress = lambda share: None) -> list[Trial]:
        """Candidates are tried together, so that they share each fold's kernels and sorted columns."""
        by_fold = []
        for part, held_out in self.parts(any(one.uses_basis for one in candidates)):
            by_fold.append(scores_of([(one, self.fit(one, part)) for one in candidates], held_out))
            progress(1 / len(self.splits))
        joined = map(np.vstack, zip(*by_fold, strict=True))
        return [Trial(c, self._scaler, s, self.merit(highest(s))) for c, s in zip(candidates, joined, strict=True)]


def tune(
    folds: Callable[[str], InnerFolds], spaces: dict[str, Space], decision: Decision, progress: Progress
) -> dict[str, Trial]:
    """The best trial of each classifier; the first, among equals. `folds` gives the table under a scaler."""
    search = _grid_search if decision.search == "grid" else _bayesian_search
    best: dict[str, Trial] = {}
    for name, trial in search(folds, spaces, decision, progress):
        if name not in best or trial.merit > best[name].merit:
            best[name] = trial
    return best


def _grid_search(
    folds: Callable[[str], InnerFolds], spaces: dict[str, Space], decision: Decision, progress: Progress
) -> Iterator[tuple[str, Trial]]:
    for inner in map(folds, decision.scalers):
        points = [(name, one) for name, space in spaces.items() for one in grid(name, space, _shape(inner))]
        trials = inner.run([one for _, one in points], lambda share: progress(share / len(decision.scalers)))
        yield from zip((name for name, _ in points), trials, strict=True)


def _bayesian_search(
    folds: Callable[[str], InnerFolds], spaces: dict[str, Space], decision: Decision, progress: Progress
) -> Iterator[tuple[str, Trial]]:
    """Tree-structured Parzen estimators. A list of numbers stands for the range between its ends."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    first, startup = folds(decision.scalers[0]), min(10, max(2, decision.trials // 3))
    studies = {}
    for name in spaces:
        sampler = optuna.samplers.TPESampler(n_startup_trials=startup, seed=first.seed)
        studies[name] = optuna.create_study(direction="maximize", sampler=sampler)
    for _ in range(decision.trials):
        asked = {name: study.ask() for name, study in studies.items()}
        scaler = next(iter(asked.values())).suggest_categorical("scaler", decision.scalers)  # several only if one voter
        candidates = [_propose(name, spaces[name], proposal, _shape(first)) for name, proposal in asked.items()]
        trials = folds(scaler).run(candidates, lambda share: progress(share / decision.trials))
        for name, trial in zip(asked, trials, strict=True):
            studies[name].tell(asked[name], trial.merit)
            yield name, trial


def _propose(name: str, space: Space, proposal: Any, shape: Shape) -> Classifier:
    kind, settings = CLASSIFIERS[name], dict[str, Value]()
    for key, values in space.items():
        if isinstance(values, list):
            numbers = [value for value in values if not isinstance(value, str)]
            if len(numbers) < max(2, len(values)):
                settings[key] = proposal.suggest_categorical(key, values)
                continue
            values = Range(low=min(numbers), high=max(numbers), log=min(numbers) > 0)
        settings[key] = values.at(proposal.suggest_float(key, 0, 1), kind.is_whole(key), shape)
    return kind(**settings)


def _shape(inner: InnerFolds) -> Shape:
    return min(len(split.train) for split in inner.splits), inner.training.values.shape[1]


@dataclass(frozen=True)
class OwnError:
    """Scores subsets of the features by a classifier's error on the inner folds, as `SubsetScorer` does by k-NN's."""

    classifier: Classifier
    balance: bool
    seed: int
    X: np.ndarray
    y: np.ndarray
    splits: list[Split]

    def errors(self, masks: np.ndarray) -> np.ndarray:
        tables = (Training(self.X.compress(mask, axis=1), self.y, self.y.max() + 1, self.balance) for mask in masks)
        return 1 - np.array([InnerFolds(one, self.splits, self.seed).run([self.classifier])[0].merit for one in tables])
