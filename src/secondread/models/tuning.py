"""Tuning each voter on inner folds, and fitting the vote."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from secondread.evaluation.splits import Split, sample_rows
from secondread.models.calibration import fit_sigmoids
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.classifiers.base import Classifier, highest
from secondread.models.decision import Decision, Space, grid
from secondread.models.rows import Training
from secondread.models.vote import Vote, Voter, majority

Progress = Callable[[float], None]


class Trial(NamedTuple):
    classifier: Classifier
    scores: np.ndarray
    """Out of fold, for the test rows of one split after another."""
    merit: float


class InnerFolds:
    """Scores candidates on a training part's inner folds."""

    def __init__(self, training: Training, splits: list[Split], seed: int) -> None:
        self._training, self._splits, self.seed = training, splits, seed
        self.truth = training.labels[np.concatenate([split.test for split in splits])]
        self._weights = training.class_weights(self.truth)[self.truth]

    def merit(self, predicted: np.ndarray) -> float:
        """Accuracy, which the class weights turn into balanced accuracy."""
        return round(float(np.average(predicted == self.truth, weights=self._weights)), 12)

    def run(self, candidates: list[Classifier], progress: Progress) -> list[Trial]:
        """Candidates are tried together, so that they share each fold's kernels and sorted columns."""
        parts: list[list[np.ndarray]] = [[] for _ in candidates]
        for split in self._splits:
            part, held_out = self._training.split(*split, kernels=any(one.uses_basis for one in candidates))
            for scores, candidate in zip(parts, candidates, strict=True):
                scores.append(candidate.scores(candidate.fit(part, self.seed), held_out))
            progress(1 / len(self._splits))
        joined = [np.vstack(scores) for scores in parts]
        return [Trial(one, s, self.merit(highest(s))) for one, s in zip(candidates, joined, strict=True)]


def fit_vote(
    values: np.ndarray,
    labels: np.ndarray,
    classes: int,
    splits: list[Split],
    decision: Decision,
    rng: np.random.Generator,
    progress: Progress = lambda share: None,
) -> Vote:
    training = Training(values, labels, classes, decision.balance, sample_rows(labels, decision.max_basis, rng))
    inner = InnerFolds(training, splits, int(rng.integers(2**31)))
    search = _grid_search if decision.search == "grid" else _bayesian_search
    best = search(inner, decision, progress)
    voting = best_voters(best, inner, classes) if decision.choose_voters else tuple(best)
    voters = {
        name: Voter(one, one.fit(training, inner.seed), fit_sigmoids(scores, inner.truth), name in voting)
        for name, (one, scores, _) in best.items()
    }
    needs_basis = any(voter.classifier.uses_basis for voter in voters.values())
    return Vote(voters, training.basis.values if needs_basis else values[:0].copy())


def best_voters(trials: dict[str, Trial], inner: InnerFolds, classes: int) -> tuple[str, ...]:
    """The subset whose vote does best out of fold; the largest, among equals."""
    votes = {name: highest(trial.scores) for name, trial in trials.items()}
    subsets = (subset for size in range(len(votes), 0, -1) for subset in combinations(votes, size))
    return max(subsets, key=lambda subset: inner.merit(majority(np.array([votes[n] for n in subset]), classes)))


def _grid_search(inner: InnerFolds, decision: Decision, progress: Progress) -> dict[str, Trial]:
    grids = {name: grid(name, space) for name, space in decision.voters.items()}
    trials = iter(inner.run([candidate for points in grids.values() for candidate in points], progress))
    return {name: max((next(trials) for _ in points), key=lambda t: t.merit) for name, points in grids.items()}


def _bayesian_search(inner: InnerFolds, decision: Decision, progress: Progress) -> dict[str, Trial]:
    """Tree-structured Parzen estimators, between the ends of each grid."""
    import optuna

    def ranges(name: str, space: Space) -> dict[str, optuna.distributions.BaseDistribution]:
        fields, kinds = CLASSIFIERS[name].model_fields, optuna.distributions
        return {
            key: kinds.IntDistribution(int(min(values)), int(max(values)), log=True)
            if fields[key].annotation is int
            else kinds.FloatDistribution(min(values), max(values), log=min(values) > 0)
            for key, values in space.items()
        }

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    startup = min(10, max(2, decision.trials // 3))
    studies = {
        name: optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=startup, seed=inner.seed)
        )
        for name in decision.voters
    }
    best: dict[str, Trial] = {}
    for _ in range(decision.trials):
        asked = {name: study.ask(ranges(name, decision.voters[name])) for name, study in studies.items()}
        candidates = [CLASSIFIERS[name](**proposal.params) for name, proposal in asked.items()]
        trials = inner.run(candidates, lambda share: progress(share / decision.trials))
        for name, trial in zip(asked, trials, strict=True):
            studies[name].tell(asked[name], trial.merit)
            if name not in best or trial.merit > best[name].merit:
                best[name] = trial
    return best
