import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, ShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from secondread import SubsetScorer

SPLITTERS = [KFold(5), KFold(3, shuffle=True, random_state=0), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)]
SPLITTERS += [
    ShuffleSplit(1, test_size=0.2, random_state=0),
    ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0),
]


def by_scikit_learn(X, y, splits, masks, k=5):
    def error(kept):
        knn = KNeighborsClassifier(k, algorithm="kd_tree" if kept.shape[1] < 50 else "brute")
        return np.concatenate([knn.fit(kept[a], y[a]).predict(kept[b]) != y[b] for a, b in splits]).mean()

    return [error(X[:, mask].astype(float)) for mask in masks]


def problem(seed, rows, columns, agents=7, density=0.5):
    rng = np.random.default_rng(seed)
    masks = rng.random((agents, columns)) < density
    masks[:, 0] |= ~masks.any(axis=1)
    return rng.standard_normal((rows, columns)), rng.integers(3, size=rows), masks


@given(st.integers(0, 999), st.integers(20, 90), st.integers(1, 30), st.sampled_from(SPLITTERS), st.integers(1, 8))
def test_agrees_with_scikit_learn(seed, rows, columns, splitter, k):
    X, y, masks = problem(seed, rows, columns, agents=3)
    splits = list(splitter.split(X))
    assert SubsetScorer(X, y, splits, k).errors(masks) == pytest.approx(by_scikit_learn(X, y, splits, masks, k))


@pytest.mark.parametrize(
    ("rows", "columns", "density"), [(1300, 40, 0.5), (300, 3000, 0.5), (200, 3000, 0.98), (200, 900, 0.02)]
)
def test_agrees_across_tiles_and_teams(rows, columns, density):
    X, y, masks = problem(0, rows, columns, density=density)
    X, splits = X.astype(np.float32), list(SPLITTERS[1].split(X))
    assert SubsetScorer(X, y, splits, n_jobs=2).errors(masks) == pytest.approx(by_scikit_learn(X, y, splits, masks))


def test_agrees_on_columns_that_float32_cannot_hold():
    X, y, masks = problem(1, 120, 8)
    X *= [1e9, 1, 1, 1e-6, 1e-6, 1e3, 1, 1]
    X[:, 0] = 1e9 * (X[:, 0] > 0)
    X[:, 1] += 1e8
    masks[:, 2] = True
    splits = list(KFold(4).split(X))
    assert SubsetScorer(X, y, splits).errors(masks) == pytest.approx(by_scikit_learn(X, y, splits, masks))


def test_leave_one_out_bootstrap_and_resubstitution():
    X, y, masks = problem(2, 40, 6, agents=2)
    drawn = np.random.default_rng(0).integers(30, size=40)
    for splits in (list(LeaveOneOut().split(X)), [(drawn, np.array([31, 31, 35]))], [(np.arange(40), np.arange(40))]):
        assert SubsetScorer(X, y, splits).errors(masks) == pytest.approx(by_scikit_learn(X, y, splits, masks))


def test_equal_distances_go_to_the_earlier_row():
    X, y, masks = problem(3, 150, 5)
    X, train, test = np.sign(X), np.arange(100), np.arange(100, 150)
    nearest = [np.argsort(cdist(X[test][:, m], X[train][:, m]), axis=1, kind="stable")[:, :5] for m in masks]
    expected = [np.mean([np.bincount(y[row]).argmax() for row in rows] != y[test]) for rows in nearest]
    assert SubsetScorer(X, y, [(train, test)]).errors(masks) == pytest.approx(expected)


def test_the_balanced_error_is_one_minus_the_mean_recall():
    X, y, _ = problem(4, 90, 4)
    expected = 1 - balanced_accuracy_score(y > 0, cross_val_predict(KNeighborsClassifier(), X, y > 0, cv=KFold(3)))
    assert SubsetScorer(X, y > 0, KFold(3).split(X), balanced=True).errors(np.ones(4, bool)) == pytest.approx(
        [expected]
    )


def test_the_empty_subset_and_bad_input():
    X, y, _ = problem(0, 20, 3)
    splits = list(KFold(2).split(X))
    assert SubsetScorer(X, y.astype(str), splits).errors(np.zeros((1, 3), bool)).tolist() == [1]
    with pytest.raises(ValueError, match="3 columns"):
        SubsetScorer(X, y, splits).errors(np.ones((1, 4), bool))
    with pytest.raises(ValueError, match="neighbors"):
        SubsetScorer(X, y, splits, neighbors=11)
    with pytest.raises(ValueError, match="NaN"):
        SubsetScorer(X * np.nan, y, splits)


def by_sorting(X, y, splits, masks, k):
    def wrong(kept, train, test):
        nearest = np.argsort(cdist(kept[test], kept[np.sort(train)], "sqeuclidean"), axis=1, kind="stable")[:, :k]
        return [np.bincount(y[np.sort(train)][row]).argmax() for row in nearest] != y[test]

    return [np.concatenate([wrong(X[:, mask], *split) for split in splits]).mean() for mask in masks]


@given(
    st.integers(0, 999),
    st.integers(30, 300),
    st.sampled_from([2, 9, 350]),
    st.sampled_from(SPLITTERS),
    st.integers(1, 7),
)
def test_ties_and_repeated_rows(seed, rows, columns, splitter, k):
    X, y, masks = problem(seed, rows, columns, agents=13)
    X, splits = (2 * X).round()[np.arange(rows) % (rows // 3)], list(splitter.split(X))
    assert SubsetScorer(X, y, splits, k).errors(masks) == pytest.approx(by_sorting(X, y, splits, masks, k))


def test_many_threads_give_the_same_errors(monkeypatch):
    monkeypatch.setattr("secondread.parallel.cpu_count", lambda: 7)
    for rows, columns in [(2500, 60), (700, 900)]:
        X, y, masks = problem(0, rows, columns, agents=20)
        many, one = (SubsetScorer(X, y, KFold(5).split(X), n_jobs=jobs).errors(masks) for jobs in (None, 1))
        assert many.tolist() == one.tolist()


@pytest.mark.parametrize("splitter", SPLITTERS[1:4])
@pytest.mark.parametrize(("rows", "columns"), [(30, 3), (600, 40), (150, 2600)])
def test_pytorch_finds_the_same_neighbours(splitter, rows, columns):
    """On a card if there is one."""
    torch = pytest.importorskip("torch")
    X, y, masks = problem(0, rows, columns)
    X[1::7], splits = X[0], list(splitter.split(X))
    scorer = SubsetScorer(X, y, splits, device=torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    assert scorer.errors(masks) == pytest.approx(by_sorting(X, y, splits, masks, 5))
