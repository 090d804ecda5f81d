import numpy as np
import pandas as pd
import pytest

from adml import TabularDiffusion
from adml.data.layout import Layout
from adml.errors import UserError
from tests.support import CLASSES, subjects


def fitted(X, y, **settings):
    return TabularDiffusion().updated({"generator": settings, "bagging": {"splits": 1}}).fit(X, y)


def test_draws_follow_the_true_conditional_distribution():
    rng = np.random.default_rng(0)
    a, flag, noise = rng.standard_normal((3, 3000))
    X = pd.DataFrame({"a": a, "flag": 1.0 * (flag > 0), "b": 0.8 * a + 0.6 * noise, "c": flag + noise / 3})
    model = fitted(X, np.arange(3000) % 2, denoiser="gaussian")
    given = pd.DataFrame({"a": np.full(3000, 1.5), "flag": 1.0})
    rows = model.complete(given)[0]
    pd.testing.assert_frame_equal(rows[["a", "flag"]], given)
    assert (rows.b.mean(), rows.b.std()) == pytest.approx((1.2, 0.6), abs=0.07)
    assert rows.c.mean() == pytest.approx(X.c[X.flag == 1].mean(), abs=0.12)


def test_the_network_conditions_where_the_copula_cannot():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 1000)
    X, given = (
        pd.DataFrame({"x": x, "y": x**2 + rng.normal(0, 0.05, 1000)}),
        pd.DataFrame({"x": x[:400] * 0.99}),
    )
    errors = {
        denoiser: (
            fitted(X, np.arange(1000) % 2, denoiser=denoiser, epochs=150).complete(given)[0].y - given.x**2
        )
        .abs()
        .mean()
        for denoiser in ("residual", "gaussian")
    }
    assert errors["residual"] < 0.4 * errors["gaussian"]


def test_a_missing_modality_is_drawn_for_the_class_that_the_rest_suggests():
    (X, y), (new, new_y) = subjects(300), subjects(300, seed=1)
    model = fitted(X, CLASSES[y], epochs=5)
    given = new.filter(regex=r"^r\d").assign(apoe="e2e2")
    rows, labels = model.complete(given)
    assert list(rows) == list(X) and rows.notna().all(axis=None) and set(rows.apoe) == {"e2e2"}
    assert np.mean(labels == CLASSES[new_y]) > 0.8
    assert rows.mmse.groupby(new_y).mean().diff()[1] == pytest.approx(-2.5, abs=1)
    assert (model.complete(given, CLASSES[1 - new_y])[1] == CLASSES[1 - new_y]).all()
    pd.testing.assert_frame_equal(rows, model.complete(given)[0])
    with pytest.raises(UserError, match="one of: CN, MCI"):
        model.complete(given, CLASSES[2 * new_y])
    with pytest.raises(UserError, match="no row with any of the generator's columns"):
        model.complete(pd.DataFrame({"other": [1]}))


def test_under_combat_known_values_stay_and_draws_are_on_the_scale_of_the_rows_own_site():
    X, y = subjects(400, signal=0)
    X = X.assign(site=np.resize(["a", "b"], 400))
    X[["r0", "r1"]] += 10.0 * (X[["site"]] == "b").to_numpy()
    model = TabularDiffusion(layout=Layout.flat(X.columns.drop("site"), "site"))
    model.set_params(preprocessing__combat=True, generator__denoiser="gaussian").fit(X, y)
    rows = model.complete(X.drop(columns="r1"))[0]
    pd.testing.assert_series_equal(rows.r0, X.r0)
    np.testing.assert_allclose(rows.r1.groupby(X.site).mean(), [0, 10], atol=0.5)
