"""The tuned majority vote as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from secondread.evaluation.estimators import read_problem
from secondread.evaluation.splits import sample_rows
from secondread.models.cascade import plan
from secondread.models.choosing import choose_rule
from secondread.models.decision import Decision
from secondread.models.rows import Training
from secondread.models.steady import steady
from secondread.models.tuning import InnerFolds, tune
from secondread.models.vote import Voters


class VoteClassifier(ClassifierMixin, BaseEstimator):
    """Tunes each voter on `cv`, refits it on all rows, and predicts by majority.

    The parameters are those of a recipe's `[decision]` section; `voters=None` means the seven of `acos`.
    The features are taken as given, so put a scaler first. An integer `cv` respects `groups`.
    """

    def __init__(
        self,
        voters: Any = None,
        search: str = "grid",
        trials: int = 20,
        choose_voters: bool = False,
        balance: bool = True,
        cv: Any = 3,
        random_state: Any = 0,
    ) -> None:
        self.voters = voters
        self.search = search
        self.trials = trials
        self.choose_voters = choose_voters
        self.balance = balance
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        given = self.get_params(deep=False).items()
        decision = Decision(
            **{key: value for key, value in given if key in Decision.model_fields and value is not None}
        )
        X, labels, self.classes_, splits, rng = read_problem(self, X, y, groups)
        classes, sample = len(self.classes_), sample_rows(labels, decision.max_basis, rng)
        training = Training(X.astype(np.float32), labels, classes, decision.balance, sample)
        inner = InnerFolds(training, splits, int(rng.integers(2**31)))
        with steady():
            trials = tune(lambda scaler: inner, decision.voters, decision, lambda share: None)
            self.voters_ = Voters.fit(inner, trials)
        ballots = {name: self.voters_.members[name].verdict(trial.scores) for name, trial in trials.items()}
        self.rule_ = choose_rule(plan(classes, cascade=False), [ballots], inner.truth, decision)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.rule_.decide(
            [self.voters_.ballots(validate_data(self, X, reset=False, dtype=np.float32))]
        ).probabilities

    def predict(self, X: Any) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
