import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from secondread.models.classifiers import CLASSIFIERS
from secondread.models.rows import Rows, Training


def problem(seed=0, classes=2, rows=150, columns=12):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), rng.choice(classes, 2 * rows - classes, p=softmax(np.arange(classes)))]
    X = (rng.standard_normal((2 * rows, columns)) + rng.standard_normal((classes, columns))[y] / 2).astype(np.float32)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def scores(name, X, y, new, balance=False, **settings):
    classifier, training = CLASSIFIERS[name](**settings), Training(X, y, y.max() + 1, balance)
    return classifier.scores(classifier.fit(training, 0), Rows(new, X))


@pytest.mark.parametrize(
    ("name", "settings", "peer"),
    [
        ("svm_linear", {"C": 3}, {"kernel": "linear", "C": 3 / 12}),
        ("svm_rbf", {"C": 2, "gamma": 0.5}, {"C": 2, "gamma": 0.5 / 12}),
        ("svm_poly", {"C": 2, "gamma": 0.5}, {"kernel": "poly", "C": 2, "gamma": 0.5 / 12, "coef0": 1}),
    ],
)
def test_svms_on_the_gram_matrix_agree_with_scikit_learn(name, settings, peer):
    X, y, new, _ = problem()
    expected = SVC(class_weight="balanced", **peer).fit(X, y).decision_function(new)
    assert scores(name, X, y, new, balance=True, **settings)[:, 1] == pytest.approx(expected, abs=0.01)


def test_neighbours_and_bayes_agree_with_scikit_learn():
    X, y, new, _ = problem(classes=3)
    assert scores("knn", X, y, new, neighbors=7) == pytest.approx(KNeighborsClassifier(7).fit(X, y).predict_proba(new))
    expected = GaussianNB(var_smoothing=0.1).fit(X, y).predict_proba(new)
    assert softmax(scores("naive_bayes", X, y, new, smoothing=0.1), axis=1) == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 999), st.integers(2, 4), st.integers(1, 30), st.booleans())
def test_the_tree_is_as_pure_as_scikit_learns_at_its_first_split(seed, classes, leaf_size, balance):
    X, y, *_ = problem(seed, classes, rows=70, columns=4)
    X = X.round(1)  # ties
    training = Training(X, y, classes, balance)
    ours, weights = CLASSIFIERS["tree"](leaf_size=leaf_size).fit(training, 0), training.class_weights(y)[y]
    peer = DecisionTreeClassifier(max_depth=1, min_samples_leaf=leaf_size).fit(X, y, weights).tree_

    def purity(left):
        assert leaf_size <= left.sum() <= len(y) - leaf_size
        return sum((np.bincount(y[side], weights[side]) ** 2).sum() / weights[side].sum() for side in (left, ~left))

    assert purity(X[:, ours["column"][0]] <= ours["threshold"][0]) == pytest.approx(
        purity(X[:, peer.feature[0]] <= peer.threshold[0])
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_a_whole_tree_agrees_with_scikit_learn(classes):
    X, y, new, _ = problem(classes=classes, rows=400, columns=3)
    expected = DecisionTreeClassifier(min_samples_leaf=25, class_weight="balanced").fit(X, y).predict_proba(new)
    assert scores("tree", X, y, new, balance=True, leaf_size=25) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_learns_every_class(name, classes):
    X, y, new, truth = problem(classes=classes, rows=400, columns=60)
    predicted = scores(name, X, y, new, balance=True).argmax(axis=1)
    recalls = [np.mean(predicted[truth == c] == c) for c in range(classes)]
    assert np.mean(recalls) > (0.5 if name == "tree" else 0.8)


@pytest.mark.parametrize("chosen", [None, np.arange(0, 150, 2)])
def test_products_cut_from_the_shared_matrix_equal_those_computed_afresh(chosen):
    X, y, *_ = problem()
    part, held_out = Training(X, y, 2, False, chosen).split(np.arange(30, 150), np.arange(30), kernels=True)
    basis = X[30 :: 1 if chosen is None else 2].astype(float)
    assert part.basis.products == pytest.approx(basis @ basis.T / 12)
    assert held_out.products == pytest.approx(X[:30] @ basis.T / 12)
