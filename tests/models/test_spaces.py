import numpy as np
import pytest
from scipy import stats

from secondread.models.spaces import LogNormal, Range

SHARES = (np.arange(3200) + 0.5) / 3200


def test_whole_ranges_give_each_value_an_equal_share():
    units = [Range(low=16, high=512, step=16).at(share, True, (0, 0)) for share in SHARES]
    assert np.unique(units, return_counts=True)[1].tolist() == [100] * 32
    assert [Range(low=1, high=end).at(1, True, (57, 406)) for end in ("half_rows", "features")] == [28, 406]


def test_the_log_normal_follows_scipy():
    ours = [LogNormal(lognormal=(0.01, 1)).at(share, False, (0, 0)) for share in SHARES[9:-9]]
    assert ours == pytest.approx(stats.lognorm(1, scale=np.exp(0.01)).ppf(SHARES[9:-9]))
