import numpy as np
import pytest

from adml.evaluation.clinical import mean_rate, net_benefit, predictive_values, rate


@pytest.mark.parametrize("strategy", ["famhistory", "all"])
def test_net_benefit_matches_r(strategy, oracle):
    # At a threshold of 0, R leaves a risk of exactly 0 untreated; the next test holds the rule there.
    curve = oracle("r_dca_famhistory").query("variable == @strategy and threshold > 0")
    table = oracle("df_binary")
    risk = table.famhistory.to_numpy() if strategy == "famhistory" else np.ones(len(table))
    found = net_benefit(table.cancer.to_numpy(), risk, curve.threshold.to_numpy())
    np.testing.assert_allclose(found, curve.net_benefit, atol=1e-9)


def test_net_benefit_at_thresholds_of_zero_and_one():
    positive = np.array([True, False, False, False])
    assert net_benefit(positive, positive * 1.0, [0, 1]).tolist() == [0.25, 0.25]
    assert net_benefit(positive, np.ones(4), [0, 1]).tolist() == [0.25, -np.inf]


@pytest.mark.parametrize("n_visits", [1, 3])
def test_rate_matches_the_wilson_interval_of_r_over_people(n_visits, in_r):
    person = np.repeat(np.arange(263), n_visits)
    assert rate(person < 81, person)[1:] == (in_r("wilson_81_263.lo"), in_r("wilson_81_263.hi"))


def test_rates_of_none_and_all_keep_a_width_inside_zero_and_one():
    never, always = (rate(np.full(10, hit), np.arange(10)) for hit in (False, True))
    assert never.low == never.value == 0 < never.high < always.low < always.value == always.high == 1
    assert mean_rate([always, always]) == pytest.approx((1, 1 - (1 - always.low) / 2**0.5, 1))
    assert mean_rate([always, rate(np.array([]), np.array([]))]) is None


def test_predictive_values_follow_the_prevalence():
    assert predictive_values(0.8, 0.9, 0.1) == pytest.approx((8 / 17, 81 / 83))
    assert predictive_values(0, 1, 0.1) == (None, 0.9)
    assert predictive_values(1, 0, 0.1) == (0.1, None)
