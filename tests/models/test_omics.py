"""Skewed columns, and blanks below an assay's limit, on simulated proteomes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew

from adml.data.layout import Layout, Modality
from adml.evaluation.metrics import auc
from adml.methods.catalog import create
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor
from adml.serving.explanation import reasons_for


def proteome(n, seed, shared=1.0, d=60):
    """Log concentrations, of which eight depend on the class, and each column's share of blanks."""
    rng = np.random.default_rng(seed)
    y, logs = rng.integers(2, size=n), rng.normal(size=(n, d))
    logs += shared * rng.normal(size=(n, 4)) @ rng.normal(0, 0.5, (4, d))
    logs[:, :8] += 0.8 * y[:, None] * np.resize([1, -1], 8)
    return pd.DataFrame(logs).rename(columns="p{:03}".format), y, rng.uniform(0.2, 0.8, d)


def fitted(X, layout=None):
    return Preprocessor.fit(X, layout or Layout.flat(X), Preprocessing())


def held_out_auc(X, y, **preprocessing):
    model = create("logistic", {"preprocessing": preprocessing}).fit(X[:200], y[:200])
    return auc(y[200:], model.predict_proba(X[200:]))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_column_becomes_symmetric_and_keeps_its_order(sign):
    X = sign * np.exp(0.7 * proteome(300, 0)[0])
    table = fitted(X)
    matrix = table.transform(table.encode(X))
    assert np.abs(skew(X)).mean() > 2 and np.abs(skew(matrix)).mean() < 0.25
    assert (np.diff(np.take_along_axis(matrix, X.to_numpy().argsort(0), 0), axis=0) >= 0).all()


def test_symmetric_columns_flags_and_constants_are_left_alone():
    X = proteome(150, 1, d=200)[0]
    X = X.assign(flag=(X.p000 > 1.5).astype(int), constant=1.0, empty=np.nan)
    changed = np.array((table := fitted(X)).columns)[table.state["skew"]["features"]]
    assert len(changed) <= 10 and all(name.startswith("p") for name in changed)


def test_a_columns_unit_changes_nothing():
    X = np.exp(proteome(100, 2)[0])
    first, second = (fitted(frame).transform(fitted(frame).encode(frame)) for frame in (X, X * 1e-9))
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_concentrations_predict_nearly_as_well_as_their_logarithms():
    logs, y, _ = proteome(1500, 3)
    as_written, unskewed = (held_out_auc(np.exp(logs), y, unskew=flag) for flag in (False, True))
    assert unskewed > as_written + 0.03 and unskewed > held_out_auc(logs, y) - 0.02


@pytest.mark.parametrize("shared", [1.0, 0.7])
def test_blanks_below_a_limit_are_filled_low_and_predict_better(shared):
    logs, y, blank = proteome(1500, 4, shared, d=200)
    X = np.exp(logs).where(logs.rank(pct=True) > blank)
    assert fitted(X[:200]).state["below_limit"].mean() > 0.5
    assert held_out_auc(X, y) > held_out_auc(X, y, censored=False) + 0.05


def read_as_low(X, layout=None):
    return set(fitted(X, layout).special_columns["below_limit"])


def test_blanks_that_follow_the_diagnosis_or_the_site_are_not_taken_for_low_values():
    """One test that the healthy seldom had, and then a batch that one site, which reads lower, never ran."""
    (X, y, _), luck = proteome(400, 5), np.random.default_rng(0).random((400, 60))
    X += 1.5 * y[:, None]
    X = X.mask((luck < 0.2) & (np.arange(60) >= 55))
    assert not read_as_low(X.assign(p020=X.p020.mask((y == 0) & (luck[:, 0] < 0.7))))
    assert not read_as_low(X.mask((y[:, None] == 0) & (np.arange(60) < 30)))


def test_beside_a_censored_panel_other_blanks_stay_at_the_middle():
    (logs, _, blank), rng = proteome(400, 8), np.random.default_rng(0)
    panel = logs.where(logs.rank(pct=True) > blank)
    others = {"too_high": logs.p000.where(logs.p000 < 0.5), "mmse": panel.p001, "hippocampus": panel.p002}
    chance = pd.DataFrame(rng.normal(size=(400, 20))).add_prefix("chance").mask(rng.random((400, 20)) < 0.2)
    X = panel.join(chance).assign(**others, thickness=1.0 + rng.random(400))
    scans = ["hippocampus", "thickness"]
    layout = Layout(
        [
            Modality(name, {c: [c] for c in columns})
            for name, columns in (("mri", scans), ("rest", X.columns.drop(scans)))
        ]
    )
    low = read_as_low(X, layout)
    assert len(low & set(panel)) > 50 and not low & set(others) and len(low & set(chance)) <= 3


@pytest.mark.parametrize("together", [False, True])
def test_chance_blanks_stay_at_the_middle(together):
    """Together, they are a batch of tests that some people skipped."""
    moved = []
    for seed in range(20):
        X, _, blank = proteome(150, seed)
        X += np.random.default_rng(seed).normal(size=(150, 1))
        luck = np.random.default_rng(seed + 99).random((150, 1 if together else 60))
        moved.append(
            fitted(X.mask((luck < (0.3 if together else blank)) & (np.arange(60) < 40))).state["below_limit"]
        )
    assert not np.any(moved)


def test_a_modality_that_was_not_measured_is_not_filled_low():
    logs, _, blank = proteome(200, 6)
    X = logs.where(logs.rank(pct=True) > blank).assign(age=np.arange(200.0))
    table = fitted(
        X, Layout([Modality("plasma", {c: [c] for c in logs}), Modality("clinic", {"age": ["age"]})])
    )
    raw = np.full((2, 61), np.nan)
    raw[:, 60], raw[1, 0] = 70, 1
    absent, undetected = table.transform(raw)[:, 1:60].mean(1)
    assert absent > -0.5 and undetected < -1


def test_a_blank_that_is_read_as_low_is_a_reason_and_no_other_blank_is():
    logs, y, blank = proteome(200, 7)
    X = logs.where(logs.rank(pct=True) > blank)
    model = create("logistic").fit(X, y)
    (raw,) = model.preprocessor_.encode(X[:1])
    reasons, p = reasons_for(model, raw), model.predict_proba(X[:1])[0]
    (low,) = model.preprocessor_.read_as_low(raw[None])
    assert reasons.by_column[low].any() and not reasons.by_column[np.isnan(raw) & ~low].any()
    assert reasons.baseline + reasons.by_column.sum() == pytest.approx(np.log(p[1] / p[0]), abs=1e-4)
