import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import ensemble
from sklearn.feature_selection import f_classif
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import manhattan_distances, rbf_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from secondread.models.classifiers import CLASSIFIERS, growing
from secondread.models.classifiers.base import scores_of
from secondread.models.rows import Rows, Training

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LEARNERS = [name for name in CLASSIFIERS if name != "head"]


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
        *[
            ("svm", s, s)
            for s in (
                {"kernel": k, "gamma": g} for k in ("linear", "rbf", "poly", "sigmoid") for g in ("scale", "auto")
            )
        ],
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


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_whole_tree_agrees_with_scikit_learn(classes, criterion):
    X, y, new, _ = problem(classes=classes, rows=400, columns=3)
    expected = (
        DecisionTreeClassifier(criterion=criterion, max_depth=3, min_samples_leaf=25, class_weight="balanced")
        .fit(X, y)
        .predict_proba(new)
    )
    assert scores("tree", X, y, new, balance=True, leaf_size=25, depth=3, criterion=criterion) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", LEARNERS)
def test_each_learns_every_class(name, classes):
    X, y, new, truth = problem(classes=classes, rows=400, columns=60)
    predicted = scores(name, X, y, new, balance=True).argmax(axis=1)
    recalls = [np.mean(predicted[truth == c] == c) for c in range(classes)]
    assert np.mean(recalls) > (0.8 if CLASSIFIERS[name].uses_basis or name in ("logistic", "network") else 0.5)


@pytest.mark.parametrize("chosen", [None, np.arange(0, 150, 2)])
def test_products_cut_from_the_shared_matrix_equal_those_computed_afresh(chosen):
    X, y, *_ = problem()
    part, held_out = Training(X, y, 2, False, chosen).split(np.arange(30, 150), np.arange(30), kernels=True)
    basis = X[30 :: 1 if chosen is None else 2].astype(float)
    assert part.basis.products == pytest.approx(basis @ basis.T / 12)
    assert held_out.products == pytest.approx(X[:30] @ basis.T / 12)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_weighted_neighbours_agree_with_scikit_learn(metric):
    X, y, new, _ = problem(classes=3)
    expected = KNeighborsClassifier(6, weights="distance", metric=metric).fit(X, y).predict_proba(new)
    assert scores("knn", X, y, new, neighbors=6, weights="distance", metric=metric) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings", "peer"),
    [
        (
            "gradient_boosting",
            {"trees": 15, "depth": 2, "leaf_size": 12},
            ensemble.GradientBoostingClassifier(n_estimators=15, max_depth=2, min_samples_leaf=12),
        ),
        (
            "lightgbm",
            {"trees": 15, "leaf_size": 5},
            lightgbm.LGBMClassifier(n_estimators=15, min_child_samples=5, verbose=-1, n_jobs=1),
        ),
        (
            "xgboost",
            {"trees": 15, "depth": 3},
            xgboost.XGBClassifier(n_estimators=15, max_depth=3, base_score=0.5, tree_method="exact", n_jobs=1),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_boosting_gives_its_peers_probabilities(name, settings, peer, classes):
    X, y, new, _ = problem(classes=classes)
    assert softmax(scores(name, X, y, new, **settings), axis=1) == pytest.approx(
        peer.fit(X, y).predict_proba(new), abs=1e-4
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_adaboost_and_logistic_regression_agree_with_scikit_learn(classes):
    X, y, new, _ = problem(classes=classes)
    expected = ensemble.AdaBoostClassifier(n_estimators=25, learning_rate=0.7).fit(X, y).predict(new)
    assert np.array_equal(scores("adaboost", X, y, new, trees=25, rate=0.7).argmax(axis=1), expected)
    expected = LogisticRegression(C=0.5).fit(X, y == 1).decision_function(new)
    assert scores("logistic", X, y, new, C=0.5)[:, 1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("name", "settings", "peer"),
    [
        ("random_forest", {"trees": 600}, ensemble.RandomForestClassifier(600, random_state=0)),
        ("extra_trees", {"trees": 600}, ensemble.ExtraTreesClassifier(600, random_state=0)),
        (
            "hist_boosting",
            {"trees": 30, "leaf_size": 10},
            ensemble.HistGradientBoostingClassifier(max_iter=30, min_samples_leaf=10),
        ),
    ],
)
def test_ensembles_that_differ_by_chance_are_close_to_scikit_learns(name, settings, peer):
    X, y, new, truth = problem()
    ours, theirs = scores(name, X, y, new, **settings), peer.fit(X, y).predict_proba(new)
    ours = softmax(ours, axis=1) if "boosting" in name else ours
    assert np.abs(ours - theirs).mean() < 0.04
    assert log_loss(truth, ours) == pytest.approx(log_loss(truth, theirs), abs=0.03)


@given(st.sampled_from(LEARNERS), st.integers(0, 999), st.integers(3, 12), st.sampled_from([0, 1e-3, 1, 1e6]))
def test_tiny_tied_or_extreme_tables_give_finite_scores(name, seed, rows, scale):
    X, y, new, _ = problem(seed, rows=rows, columns=30)
    settings = {"rate": 20, "trees": 10} if "rate" in CLASSIFIERS[name].model_fields else {}
    assert np.isfinite(scores(name, X.round() * np.float32(scale), y, new, balance=True, **settings)).all()


@pytest.mark.parametrize("focus", [0, 1])
def test_ridges_agree_with_scikit_learn(focus):
    X, y, new, _ = problem(classes=3)
    f = f_classif(X, y)[0] * 2 / (len(y) - 3)
    emphasis = np.sqrt(f / (1 + f)) ** focus  # the correlation ratio
    emphasis /= np.sqrt(np.mean(emphasis**2) * 12)
    expected = Ridge(0.5).fit(X * emphasis, np.eye(3)[y]).predict(new * emphasis)
    assert scores("ridge", X, y, new, penalty=0.5, focus=focus) == pytest.approx(expected, abs=1e-4)
    known, other = (1e4 + rbf_kernel(rows * emphasis, X * emphasis, 0.3) for rows in (X, new))  # a free intercept
    expected = KernelRidge(0.5, kernel="precomputed").fit(known, np.eye(3)[y]).predict(other)
    assert scores("ridge_rbf", X, y, new, penalty=0.5, gamma=0.3, focus=focus) == pytest.approx(expected, abs=1e-3)
    known, other = (1e4 - manhattan_distances(rows * emphasis**2, X * emphasis**2) for rows in (X, new))
    expected = KernelRidge(0.5, kernel="precomputed").fit(known, np.eye(3)[y]).predict(other)
    assert scores("ridge_additive", X, y, new, penalty=0.5, focus=focus) == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 999), st.sampled_from([120, 700]))
def test_a_forest_is_the_same_whichever_way_its_nodes_are_sorted(seed, rows):
    (X, y, new, _), name = problem(seed, 3, rows=rows, columns=30), "random_forest"
    lazily = scores(name, X.round(1), y, new, trees=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(growing, "_FAIR_SHARE", 0)
        assert np.array_equal(scores(name, X.round(1), y, new, trees=3), lazily)


@pytest.mark.parametrize("name", ["ridge_rbf", "ridge_additive", "knn", "tree"])
def test_many_rows_score_in_chunks_as_a_few_do_at_once(name):
    X, y, *_ = problem(0, 3)
    training, classifier = Training(X, y, 3, True), CLASSIFIERS[name]()
    fitted, new = classifier.fit(training, 0), np.random.default_rng(1).standard_normal((4000, X.shape[1]), np.float32)
    assert len(list(Rows(new, X).chunks())) > 1
    assert scores_of([(classifier, fitted)], Rows(new, X))[0] == pytest.approx(classifier.scores(fitted, Rows(new, X)))
