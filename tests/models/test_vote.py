import tracemalloc

import numpy as np
import pytest
from builders import table
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from secondread import VoteClassifier
from secondread.evaluation.splits import Split
from secondread.models.calibration import fit_sigmoids, probabilities, side_with
from secondread.models.cascade import Rule, combine, plan
from secondread.models.choosing import choose_rule
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.decision import Decision
from secondread.models.rows import Training
from secondread.models.scaling import Scaler
from secondread.models.tuning import InnerFolds
from secondread.models.vote import Verdict, tally

FRAME = table(patients=120, columns=5, signal=1.5)
X, Y = FRAME.iloc[:, :5].to_numpy(), FRAME.label.to_numpy()
SMALL = {
    "svm_rbf": {"gamma": 1, "C": 1},
    "svm_poly": {"gamma": 1, "C": 1},
    "tree": {"leaf_size": 2},
    "knn": {"neighbors": 3},
}


@parametrize_with_checks([VoteClassifier(SMALL | {"naive_bayes": {}, "network": {"alpha": 1}}, cv=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_grid_picks_what_scikit_learn_would():
    grid, folds = [0.01, 0.1, 1, 10, 100], KFold(4)
    accuracy = [np.mean(cross_val_predict(SVC(C=C, gamma=2 / 5), X, Y, cv=folds) == Y) for C in grid]
    vote = VoteClassifier({"svm_rbf": {"gamma": 2, "C": grid}}, balance=False, cv=folds).fit(X, Y).voters_
    assert grid[np.argmax(accuracy)] == vote.members["svm_rbf"].classifier.C


def test_bayesian_search_looks_between_the_ends_and_repeats():
    voters = {"svm_rbf": {"gamma": [0.01, 500], "C": 1}, "knn": {"neighbors": [1, 40]}}
    first, second = (VoteClassifier(voters, "bayesian", trials=12).fit(X, Y) for _ in range(2))
    assert 0.01 < first.voters_.members["svm_rbf"].classifier.gamma < 10
    assert first.voters_.members["knn"].classifier.neighbors > 1
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))


def test_the_search_over_voters_drops_those_that_outvote_the_good_one():
    voters = {"svm_linear": {"C": 1}, "tree": {"leaf_size": 999}, "knn": {"neighbors": 999}}
    everyone, chosen = (VoteClassifier(voters, choose_voters=choose).fit(X, Y) for choose in (False, True))
    assert everyone.score(X, Y) == 0.5
    assert chosen.score(X, Y) > 0.7
    assert chosen.rule_.voting == [["svm_linear"]]


def test_a_tied_vote_goes_to_the_later_class():
    chances = np.tile([0.5, 0.3, 0.2], (3, 1))
    verdicts = [Verdict(np.array(votes), chances) for votes in [[0, 0, 2], [0, 1, 1], [1, 1, 0], [0, 0, 0]]]
    assert tally(verdicts).predicted.tolist() == [0, 1, 0]
    assert tally(verdicts, ties_by_probability=True).predicted.tolist() == [0, 0, 0]


def sure(*votes):
    return Verdict(np.array(votes), np.eye(2)[list(votes)] * 0.8 + 0.1)


def test_pairs_vote_as_whole_cascades():
    """Three pairs say mild, two severe and two normal. But in the second phase alone, four say severe."""
    ballots = [{"a": sure(1), "b": sure(1), "c": sure(0)}, {"a": sure(0), "b": sure(1), "c": sure(1)}]
    assert Rule(plan(3, True), [list("aaabbcc")] * 2, by_pairs=False).decide(ballots).predicted == [2]
    assert Rule(plan(3, True), [list("aaabbcc")] * 2, by_pairs=True).decide(ballots).predicted == [1]


def test_the_pair_chosen_joins_the_best_of_each_stage():
    ballots = [{"tree": sure(0, 1, 1), "knn": sure(1, 0, 1)}, {"tree": sure(0, 1, 0), "knn": sure(0, 0, 1)}]
    decision = Decision(vote="pairs", voters=["knn", "tree"], pairs_kept=1)
    assert choose_rule(plan(3, True), ballots, np.arange(3), decision).voting == [["tree"], ["knn"]]
    named = decision.model_copy(update={"pairs": ["knn-tree"]})
    assert choose_rule(plan(3, True), ballots, np.arange(3), named).voting == [["knn"], ["tree"]]


def test_only_cases_voted_abnormal_reach_the_second_phase():
    first = Verdict(np.array([0, 1, 1]), np.array([[0.9, 0.1], [0.2, 0.8], [0.1, 0.9]]))
    second = Verdict(np.array([1, 0, 1]), np.array([[0.0, 1.0], [0.75, 0.25], [0.2, 0.8]]))
    verdict = combine(plan(3, cascade=True), [first, second])
    assert verdict.predicted.tolist() == [0, 1, 2]
    assert verdict.probabilities == pytest.approx(np.array([[0.9, 0, 0.1], [0.2, 0.6, 0.2], [0.1, 0.18, 0.72]]))


@given(st.integers(0, 999), st.integers(2, 5))
def test_probabilities_side_with_the_vote_and_otherwise_stay(seed, classes):
    rng = np.random.default_rng(seed)
    chances, winners = rng.dirichlet(np.ones(classes), 30), rng.integers(classes, size=30)
    result, agreed = side_with(chances, winners), chances.argmax(axis=1) == winners
    assert np.array_equal(result.argmax(axis=1), winners)
    assert result.sum(axis=1) == pytest.approx(1)
    assert result[agreed] == pytest.approx(chances[agreed], abs=1e-5)


def test_calibration_recovers_a_known_sigmoid():
    rng = np.random.default_rng(0)
    margin = rng.normal(0, 50, 20_000)
    truth, scores = 1 / (1 + np.exp(1 - margin / 25)), np.c_[0 * margin, margin]
    sigmoids = fit_sigmoids(scores, 1 * (rng.random(20_000) < truth), np.ones(20_000))
    assert probabilities(scores, sigmoids)[:, 1] == pytest.approx(truth, abs=0.02)


PEERS = {"minmax": MinMaxScaler(), "maxabs": MaxAbsScaler(), "robust": RobustScaler()}


@pytest.mark.parametrize(("kind", "peer"), (PEERS | {norm: Normalizer(norm) for norm in ("l1", "l2", "max")}).items())
def test_the_other_scalers_agree_with_scikit_learn(kind, peer):
    kept = np.array([True, False, True, True, False])
    ours = Scaler.fit(X, np.arange(90), kind).keeping(kept).transform(X, np.arange(90, 120))
    assert ours == pytest.approx(peer.fit(X[:90]).transform(X[90:])[:, kept], abs=1e-6)


def test_scaling_agrees_with_scikit_learn_and_ignores_a_constant_column():
    values = np.c_[np.tile(X, (3, 1)) * 1e6, np.full(360, 0.1)]
    values[::7, 1], values[300:, 5] = np.nan, 9
    train, test = np.arange(300), np.arange(300, 360)
    expected = make_pipeline(SimpleImputer(), StandardScaler()).fit(values[train, :5]).transform(values[test, :5])
    assert Scaler.fit(values, train).transform(values, test) == pytest.approx(np.c_[expected, np.zeros(60)], abs=1e-6)


def test_knn_on_many_rows_never_holds_their_gram_matrix():
    rng, labels = np.random.default_rng(0), np.arange(9000) % 2
    X, split = rng.standard_normal((9000, 8), np.float32), (np.arange(300, 9000), np.arange(300))
    tracemalloc.start()
    InnerFolds(Training(X, labels, 2, False), [Split(*split)], 0).run([CLASSIFIERS["knn"]()])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9000**2 * 8 / 2
