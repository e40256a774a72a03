import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso
from sklearn.preprocessing import scale

from secondread.selection.baselines import anova, lasso
from secondread.selection.stability import stability


def test_the_ladders_are_scikit_learns():
    X, y = make_classification(90, 30, n_redundant=0, random_state=0)
    assert all((mask == SelectKBest(k=mask.sum()).fit(X, y).get_support()).all() for mask in anova(X, y))
    strongest = np.abs((y - y.mean()) @ scale(X)).max() / 90
    masks = lasso(X, y)
    assert masks[0].sum() == 1
    assert masks[-1].tolist() == (Lasso(0.05 * strongest).fit(scale(X), y).coef_ != 0).tolist()


@pytest.mark.parametrize("ladder", [anova, lasso])
def test_constant_columns_still_give_a_subset(ladder):
    assert ladder(np.zeros((10, 4), np.float32), np.arange(10) % 2).any(axis=1).all()


def test_stability_of_two_equal_sized_subsets_is_kunchevas_index():
    """(r d - k^2) / (k (d - k)), with r = 2 shared of k = 3 among d = 10."""
    assert stability([np.array([0, 1, 2]), np.array([1, 2, 7])], 10) == pytest.approx(11 / 21)
    assert stability([np.array([4])] * 3, 10) == 1
