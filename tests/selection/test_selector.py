import numpy as np
import pytest
from builders import table
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from secondread import SubsetScorer, SwarmSelector


@parametrize_with_checks(
    [SwarmSelector(agents=4, iterations=2), SwarmSelector("bat", 2, 1, 2, estimator=GaussianNB(), n_jobs=1)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_keeps_the_planted_column_and_reports_its_true_cost():
    frame = table(patients=100, columns=30, signal=3)
    X, y, splits = frame.iloc[:, :30], frame.label, list(KFold(4).split(frame))
    selector = SwarmSelector("grey_wolf", 8, 15, cv=splits).fit(X, y)
    assert "f0" in selector.get_feature_names_out()
    error = SubsetScorer(X, y, splits).errors(selector.support_)[0]
    assert selector.cost_ == pytest.approx(0.99 * error + 0.01 * selector.support_.mean())
    assert len(selector.history_) == 16
    assert (np.diff(selector.history_) <= 0).all()


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_groups_stay_on_one_side():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 6)
    X, y = rng.standard_normal((40, 20))[groups] + 0.01 * rng.standard_normal((240, 20)), groups % 2
    assert SwarmSelector(iterations=1).fit(X, y).cost_ < 0.05
    assert SwarmSelector(iterations=1).fit(X, y, groups).cost_ > 0.2
    with pytest.raises(ValueError, match="both sides"):
        SwarmSelector(cv=KFold(5, shuffle=True)).fit(X, y, groups)


@pytest.mark.parametrize(
    ("estimator", "scoring"), [(GaussianNB(), "neg_log_loss"), (GaussianNB(), None), (None, "roc_auc")]
)
def test_any_estimator_and_scoring(estimator, scoring):
    frame = table(patients=60, columns=10, signal=3)
    X, y, groups, cv = frame.iloc[:, :10], frame.label, np.arange(60) // 4, GroupKFold(3)
    selector = SwarmSelector("bat", 4, 2, cv, size_weight=0, estimator=estimator, scoring=scoring, n_jobs=1)
    kept = selector.set_output(transform="pandas").fit_transform(X, y, groups=groups)
    scores = cross_val_score(estimator or KNeighborsClassifier(), kept, y, groups=groups, cv=cv, scoring=scoring)
    assert selector.cost_ == pytest.approx(1 - scores.mean())
    assert "f0" in kept.columns


def test_an_estimator_that_fills_gaps_may_be_given_them():
    X, y = table().iloc[:, :8].to_numpy(copy=True), table().label
    X[::5, 1] = np.nan
    selector = SwarmSelector(agents=3, iterations=1, estimator=make_pipeline(SimpleImputer(), GaussianNB()), n_jobs=1)
    assert selector.fit_transform(X, y).shape == (40, selector.support_.sum())
    with pytest.raises(ValueError, match="NaN"):
        SwarmSelector().fit(X, y)


def test_the_cap_patience_and_time_limit():
    frame = table(patients=80, columns=40, signal=8)
    X, y = frame.iloc[:, :40], frame.label
    capped = SwarmSelector("grey_wolf", max_features=3).fit(X, y)
    assert capped.sizes_.max() <= 3 and capped.support_[0]
    patient = SwarmSelector("particle_swarm", iterations=500, patience=4).fit(X, y)
    assert patient.n_iter_ < 500 and len(set(patient.history_[-5:])) == 1 and patient.history_[-6] > patient.cost_
    assert SwarmSelector(iterations=10**6, time_limit=1e-9).fit(X, y).n_iter_ == 0
    with pytest.raises(ValueError, match="max_features"):
        SwarmSelector(max_features=0).fit(X, y)


def test_a_users_optimiser():
    def one_at_a_time(agents, dimensions, iterations, rng):
        yield np.eye(dimensions)

    selector = SwarmSelector(one_at_a_time).fit(table(signal=5).iloc[:, :8], table().label)
    assert (selector.get_feature_names_out().tolist(), selector.evaluations_) == (["f0"], 8)
