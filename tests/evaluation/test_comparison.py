import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from adml.evaluation.comparison import corrected_t, delong, holm, mcnemar


@pytest.mark.parametrize("pair", ["wfns_vs_s100b", "wfns_vs_ndka", "ndka_vs_s100b"])
def test_delong_matches_r(pair, oracle, in_r):
    table = oracle("aSAH")
    found = delong((table.outcome == "Poor").to_numpy(), *table[pair.split("_vs_")].to_numpy().T)
    assert found.p == in_r(f"aSAH.{pair}.p")
    assert found.value / (found.high - found.value) * stats.norm.ppf(0.975) == in_r(f"aSAH.{pair}.z")


@pytest.mark.parametrize("marker", ["wfns", "s100b", "ndka"])
def test_delong_against_a_constant_gives_the_interval_of_r(marker, oracle, in_r):
    table = oracle("aSAH")
    found = delong((table.outcome == "Poor").to_numpy(), table[marker].to_numpy(), np.zeros(len(table)))
    assert [0.5 + end for end in found[:3]] == [in_r(f"aSAH.{marker}.{k}") for k in ("auc", "ci_lo", "ci_hi")]


def test_mcnemar_matches_r(in_r):
    first = np.repeat([True, False, True, False], [150, 86, 40, 9])
    second = np.repeat([False, True, True, False], [150, 86, 40, 9])
    assert mcnemar(first, second) == (150, 86, in_r("mcnemar_b150_c86.p_exact"))


def test_identical_models_do_not_differ():
    positive, score = np.arange(20) % 2 == 0, np.arange(20.0)
    assert delong(positive, score, score) == corrected_t([0, 0, 0], 0.25) == (0, 0, 0, 1)
    assert mcnemar(positive, positive).p == 1


def test_a_difference_without_variance_or_data_has_no_p_value():
    positive = np.arange(20) % 2 == 0
    assert delong(positive, positive * 1.0, np.zeros(20)) == (0.5, 0.5, 0.5, None)
    assert corrected_t([0.5, 0.5], 0.25).p is None
    assert corrected_t([0.1], 0.25) is None
    assert delong(np.arange(5) == 0, np.arange(5), np.arange(5)) is None


def test_corrected_t_is_the_paired_t_test_with_a_wider_variance():
    differences = [0.03, 0.01, -0.01, 0.04, 0.02]
    plain = stats.ttest_1samp(differences, 0)
    assert corrected_t(differences, 0).p == pytest.approx(plain.pvalue)
    assert corrected_t(differences, 0.25).p == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))


def test_holm_counts_undefined_tests_and_leaves_them_undefined():
    assert holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.09, None, 0.04, 0.09])
    assert holm([]) == []


def test_holm_matches_statsmodels():
    p = (np.random.default_rng(0).random(30) ** 4).round(3)
    assert holm(p.tolist()) == pytest.approx(multipletests(p, method="holm")[1])
