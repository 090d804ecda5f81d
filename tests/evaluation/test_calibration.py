import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from adml.evaluation.calibration import expected_calibration_error, intercept, slope
from adml.evaluation.metrics import scores


def test_calibration_matches_r(oracle, in_r):
    table = oracle("calibration_test_predictions")
    y, p, person = table.y.to_numpy(), table.p.to_numpy(), np.arange(len(table))
    assert slope(y == 1, p, person).value == in_r("calib.slope")
    assert intercept(y == 1, p, person).value == in_r("calib.intercept_slope_fixed")
    found = scores(y, np.column_stack([1 - p, p]), p > 0.5)
    assert (found["auc"], found["brier"]) == (in_r("calib.auc"), in_r("calib.brier"))


@pytest.mark.parametrize("measure", [slope, intercept])
def test_intervals_are_robust_and_count_people(measure):
    rng = np.random.default_rng(0)
    logit = rng.normal(size=200)
    positive = rng.random(200) < expit(logit / 2)
    design, offset = (sm.add_constant(logit), None) if measure is slope else (np.ones((200, 1)), logit)
    fit = sm.GLM(positive * 1, design, sm.families.Binomial(), offset=offset).fit(cov_type="HC0")
    visits = np.repeat(np.arange(200), 3)
    found = measure(positive[visits], expit(logit)[visits], visits)
    assert found == pytest.approx((fit.params[-1], *fit.conf_int()[-1]), abs=1e-5)


@pytest.mark.parametrize("risk", [[0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], [0.3] * 4, [0.9, 0.8, 0.2, 0.1]])
def test_slope_is_undefined_for_separated_or_constant_risks(risk):
    positive, person = np.array([False, False, True, True]), np.arange(4)
    assert slope(positive, np.array(risk), person) is None
    assert np.isfinite(intercept(positive, np.array(risk), person)).all()


def test_calibration_error_weights_each_bin_by_its_size():
    positive, risk = np.array([True, False, False, False, False]), np.array([0.05] * 4 + [1.0])
    assert expected_calibration_error(positive, risk) == pytest.approx(0.8 * 0.2 + 0.2 * 1)
