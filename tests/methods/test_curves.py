"""The additive model, and the curves in graph_fusion's readout."""

import numpy as np
import pytest

from adml.evaluation.metrics import auc
from adml.methods.baselines import additive
from adml.methods.catalog import create
from adml.models.runtime import limited


def simulated(n, d, log_odds, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, (log_odds(X) + rng.logistic(size=n) > 0).astype(int)


def one_member(method, **settings):
    return create(method, {"bagging": {"splits": 1}, "device": "cpu"} | settings)


def test_the_additive_model_finds_a_risk_that_rises_at_both_ends():
    X, y = simulated(1400, 6, lambda X: 3 * np.abs(X[:, 0]) - 2.4)
    curved, straight = (
        auc(y[400:], create(m).fit(X[:400], y[:400]).predict_proba(X[400:])) for m in ("additive", "logistic")
    )
    assert curved > 0.8 and straight < 0.6


@pytest.mark.parametrize("n_classes", [2, 4])
def test_its_logits_are_about_calibrated_as_they_come(n_classes):
    rng = np.random.default_rng(0)
    y, X = rng.integers(n_classes, size=1500), rng.normal(size=(1500, 8))
    X += 0.8 * np.eye(n_classes, 8)[y]
    assert create("additive").fit(X, y).state_["calibration"]["weights"][0] == pytest.approx(1, abs=0.25)


def test_further_visits_of_the_same_people_change_neither_its_penalty_nor_its_ranking():
    X, y = simulated(2150, 40, lambda X: X[:, :10].sum(1) / 2)
    visits = np.tile(X[:150], (4, 1)) + np.random.default_rng(1).normal(0, 0.1, (600, 40))
    once = create("additive").fit(X[:150], y[:150])
    often = create("additive").fit(visits, np.tile(y[:150], 4), np.tile(np.arange(150), 4))
    assert min(state["metrics"]["penalty"] for (state,) in often.state_["members"]) > additive.PENALTIES[0]
    assert auc(y[150:], often.predict_proba(X[150:])) > auc(y[150:], once.predict_proba(X[150:])) - 0.01


def test_on_a_large_table_it_keeps_the_most_relevant_features(monkeypatch):
    monkeypatch.setattr(additive, "LARGEST_SOLVE", 10)
    ((state,),) = (
        one_member("additive")
        .fit(*simulated(300, 20, lambda X: 2 * X[:, 7] - 2 * X[:, 13]))
        .state_["members"]
    )
    assert {sorted(map(str, range(20)))[j] for j in state["features"]} == {"7", "13"}


def unexplained(X, y, n, **encoder):
    """The share of the variance of its teachers' logits that graph_fusion misses on new rows."""
    with limited(1):
        model, cache = one_member("graph_fusion", encoder=encoder, head={"epochs": 1, "lr": 1e-9}), {}
        data = model.prepare(X[:n], y[:n])
        new = data.preprocessor.transform(X[n:])
        student, *teachers = (
            np.diff(each.member(None, data.states(each.outputs(), 0, cache))(new)[0])[:, 0]
            for each in (model, *model.encoder.teaching())
        )
    return 1 - np.corrcoef(student, np.mean(teachers, 0))[0, 1] ** 2


def test_on_a_wide_table_the_curves_keep_graph_fusion_close_to_its_teachers():
    X, y = simulated(420, 400, lambda X: X[:, :30].sum(1) / 2)
    assert unexplained(X, y, 120) < min(0.05, unexplained(X, y, 120, curves=False, samples=2048) / 4)


def test_the_encoders_learn_what_no_curve_can():
    X, y = simulated(1700, 6, lambda X: 3 * X[:, 0] * X[:, 1] + X[:, 2])
    trained, untrained = (unexplained(X, y, 1200, lr=lr, epochs=3) for lr in (0.03, 1e-9))
    assert trained < min(0.15, untrained / 2)
