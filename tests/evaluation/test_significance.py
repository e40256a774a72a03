from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from secondread.evaluation.paired import delong, mcnemar, z_test
from secondread.evaluation.ranks import contrasts, critical_difference, friedman, shaffer_counts

METRICS = ["accuracy", "specificity", "precision", "recall", "f1", "auc_balanced_accuracy", "mcc"]


def vector(name, phase=None):
    table = pd.read_csv(Path(__file__).parents[1] / "vectors" / f"acos_{name}.csv")
    return table[table.phase == phase] if phase else table


@pytest.mark.parametrize("phase", [1, 2])
def test_the_acos_papers_ranks_and_comparisons(phase):
    scores = vector("confusion", phase).set_index("classifier")[METRICS].T
    plain, corrected, printed = (
        friedman(scores.to_numpy(), False),
        friedman(scores.to_numpy()),
        vector("friedman", phase),
    )
    assert plain.ranks == pytest.approx(
        vector("ranks", phase).set_index("classifier").mean_rank[scores.columns].tolist()
    )
    expected = printed[["chi2", "p", "chi2_tie_corrected", "p_tie_corrected"]].iloc[0].tolist()
    assert [*plain[1:], *corrected[1:]] == pytest.approx(expected)
    assert corrected[1:] == pytest.approx(tuple(stats.friedmanchisquare(*scores.to_numpy().T)))

    found = {frozenset(scores.columns[[one.a, one.b]]): one[2:] for one in contrasts(plain.ranks, 7)}
    posthoc = vector("posthoc", phase)
    for row in posthoc.itertuples():
        assert found[frozenset([row.a, row.b])] == pytest.approx((row.z, row.p, row.p_holm, row.p_shaffer), abs=1e-8)
    assert shaffer_counts(8) == posthoc.sort_values("i", ascending=False).shaffer_t.tolist()


def test_the_acos_papers_z_tests():
    for row in vector("ztest").itertuples():
        test = z_test(row.table_pct_plain / 100, row.n_plain, row.table_pct_augmented / 100, row.n_augmented)
        assert test.z == pytest.approx(row.z, abs=1e-6)
        assert test.p == pytest.approx(2 * min(row.p_one_sided, 1 - row.p_one_sided), rel=1e-5)
        plain, augmented = row.repro_pct_plain / 100, row.repro_pct_augmented / 100
        assert z_test(plain, row.repro_n_plain, augmented, row.repro_n_augmented).z == pytest.approx(
            row.repro_z, abs=1e-6
        )


def test_the_critical_difference_is_demsars():
    """His table has q = 2.569 for four methods, which over 14 data sets gives 1.25."""
    assert critical_difference(4, 14) == pytest.approx(2.569 * (20 / 84) ** 0.5, abs=1e-3)
    assert friedman(np.ones((3, 4)))[1:] == (0, 1)


def test_mcnemar_is_exact_for_single_cases_and_counts_copies_once():
    first, second = np.repeat([[1, 0, 1], [0, 1, 1]], [9, 2, 9], axis=1).astype(bool)
    assert mcnemar(first, second, np.arange(20)) == pytest.approx((0.35, 7 / 11**0.5, stats.binomtest(2, 11).pvalue))
    copied = mcnemar(np.tile(first, (3, 5)), np.tile(second, (3, 5)), np.tile(np.arange(20), 5))
    assert copied.p == pytest.approx(stats.chi2.sf(49 / 11, 1))
    assert mcnemar(first, second, np.arange(20), refitted=True).z == pytest.approx(7 / 22**0.5)
    assert mcnemar(first, first, np.arange(20)).p == 1


def test_delong_against_its_definition_and_counts_copies_once():
    rng, labels = np.random.default_rng(0), (np.arange(50) < 18).astype(int)
    scores = (rng.standard_normal((2, 50)) + [[1.5], [0.5]] * labels).round(1)
    wins = (np.sign(scores[:, :18, None] - scores[:, None, 18:]) + 1) / 2
    covariance = np.cov(wins.mean(axis=2)) / 18 + np.cov(wins.mean(axis=1)) / 32
    difference = wins[0].mean() - wins[1].mean()
    z = difference / np.sqrt([1, -1] @ covariance @ [1, -1])
    chances = np.stack([-scores, scores], axis=-1)[:, None]
    assert delong(labels, *chances, np.arange(50)) == pytest.approx((difference, z, 2 * stats.norm.sf(abs(z))))
    assert delong(np.tile(labels, 4), *np.tile(chances, (1, 2, 4, 1)), np.tile(np.arange(50), 4)).z == pytest.approx(z)


def test_a_perfect_classifier_differs_from_a_blind_one():
    labels, patients = np.arange(30) % 2, [f"p{number}" for number in range(30)]
    assert delong(labels, labels / 1, np.zeros(30), patients) == pytest.approx((0.5, 30**0.5, stats.chi2.sf(30, 1)))
    assert delong(labels, labels / 1, labels / 2, patients).p == 1


def test_neither_test_cries_wolf_when_patients_have_many_cases():
    rng, patients, p = np.random.default_rng(0), np.repeat(np.arange(40), 6), []
    for _ in range(300):
        scores = rng.standard_normal((2, 40))[:, patients] + 0.3 * rng.standard_normal((2, 240)) + patients % 2
        chances, right = np.stack([-scores, scores], axis=-1)[:, None], (scores > 0.5) == patients % 2
        p.append([delong(patients % 2, *chances, patients).p, mcnemar(*right, patients).p])
    assert (np.mean(np.array(p) < 0.05, axis=0) < 0.09).all()
