import numpy as np
import pytest
from builders import table
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from secondread import SubsetScorer, SwarmSelector


@parametrize_with_checks([SwarmSelector(agents=4, iterations=2)])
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
