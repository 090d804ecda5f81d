"""What a colleague gets: values that look like the input's, and none that points to a person."""

import numpy as np
import pandas as pd
import pytest

from adml import TabularDiffusion
from adml.errors import UserError
from adml.methods.synthetic.blanks import fit_blanks, with_blanks
from adml.methods.synthetic.generator import in_turn
from adml.methods.synthetic.grids import grid_of, on_grid


def copula(X, y, groups=None):
    return TabularDiffusion().updated({"generator": {"denoiser": "gaussian"}}).fit(X, y, groups)


def table(n, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "volume": rng.normal(3500, 400, n),
        "tau": rng.lognormal(5, 0.8, n).round(1),
        "age": rng.integers(55, 95, n),
        "cdr": rng.choice([0, 0.5, 1], n, p=[0.5, 0.3, 0.2]),
        "z_score": (rng.binomial(20, 0.6, n) - 11.3) / 2.17,
        "lesions": np.where(rng.random(n) < 0.6, 0, rng.lognormal(size=n)),
        "apoe": rng.choice(["e3e3", "e3e4"], n),
    }
    return pd.DataFrame(columns), (rng.random(n) < 0.25).astype(int)


@pytest.mark.parametrize(("n", "seed"), [(60, 0), (150, 1), (400, 2), (3000, 3)])
def test_samples_have_the_order_decimals_steps_ranges_and_crowds_of_the_input(n, seed):
    X, y = table(n, seed)
    rows = copula(X, y).sample(4000, classes="cohort")[0]
    assert list(rows) == list(X) and set(rows.cdr) == set(X.cdr) and set(rows.apoe) == set(X.apoe)
    assert (rows.tau == rows.tau.round(1)).all() and (rows.tau % 1).any() and not (rows.age % 1).any()
    np.testing.assert_allclose(scores := rows.z_score * 2.17 + 11.3, scores.round(), atol=1e-9)
    for column in X.columns.drop("apoe"):
        assert rows[column].between(X[column].min() - 1e-12, X[column].max() + 1e-12).all()
        assert rows[column].mean() == pytest.approx(X[column].mean(), abs=0.1 * X[column].std())
    assert (rows.lesions == 0).mean() == pytest.approx((X.lesions == 0).mean(), abs=0.02)
    assert not np.isin(rows.volume, X.volume).any() and set(rows.lesions) & set(X.lesions) == {0}
    assert rows.volume.is_unique or rows.volume.value_counts().max() < 5


def test_what_few_people_have_is_left_out_however_many_visits_they_made():
    X, y = table(200, 0)
    person = np.r_[np.zeros(8, int), np.arange(1, 193)]
    y[:8] = 0
    X = X.assign(protein=np.where(person == 0, 17.3141, np.nan), mutation=np.where(person < 3, 6.5, 0))
    X.loc[:7, ["cdr", "apoe", "volume"]] = 3, "e2e2", 9876.5432
    model = copula(X, y, person)
    rows = model.sample(5000)[0]
    assert sorted(model.left_out_) == ["mutation", "protein"] and list(rows) == list(X.columns[:-2])
    assert set(rows.cdr) == {0, 0.5, 1} and set(rows.apoe) == {"e3e3", "e3e4"} and rows.volume.max() < 9800


def test_classes_are_balanced_or_at_the_cohorts_prevalence():
    model = copula(*(data := table(200, 0)))
    assert model.sample(1000)[1].mean() == 0.5
    assert model.sample(1000, classes="cohort")[1].mean() == pytest.approx(data[1].mean(), abs=1e-3)
    assert np.bincount(in_turn(np.array([0.7, 0.2, 0.1]), 1000)[:10]).tolist() == [7, 2, 1]
    with pytest.raises(UserError, match="'balanced' or as in the 'cohort', not 'real'"):
        model.sample(5, classes="real")


def test_blanks_come_only_if_asked_and_then_together_and_by_class():
    X, y = table(600, 0)
    rng = np.random.default_rng(1)
    X.loc[rng.random(600) < np.where(y, 0.6, 0.2), ["volume", "lesions"]] = np.nan
    X = X.mask(rng.random(X.shape) < 0.03)
    model = copula(X, y)
    assert model.sample(500)[0].notna().all(axis=None)
    rows, labels = model.sample(6000, blanks=True)
    np.testing.assert_allclose(rows.isna().groupby(labels).mean(), X.isna().groupby(y).mean(), atol=0.03)
    assert rows.volume.isna().corr(rows.lesions.isna()) > 0.85 * X.volume.isna().corr(X.lesions.isna())


def test_one_persons_pattern_of_blanks_is_neither_kept_nor_made():
    raw, y = np.ones((60, 30)), np.zeros(60, int)
    raw[0, ::2] = np.nan
    (patterns,) = fitted = fit_blanks(raw, y, np.arange(60))
    made = with_blanks(np.ones((3000, 30)), np.zeros(3000, int), fitted, 0)
    assert patterns["rates"].max() <= 0.2 and not (np.isnan(made) == np.isnan(raw[0])).all(1).any()


@pytest.mark.parametrize("decimals", range(7))
def test_a_column_is_on_its_own_grid(decimals):
    rng = np.random.default_rng(decimals)
    values = rng.normal(0, 30, (200, 1)).round(decimals)
    grid = np.array(grid_of(*np.unique(values, return_counts=True)))[:, None]
    np.testing.assert_array_equal(on_grid(values + 0.3 * 10.0**-decimals, grid), values)


def test_a_measure_that_is_zero_for_all_but_a_crowd_keeps_its_tail():
    X, _ = table(200, 0)
    X["lesions"] = np.where(np.arange(200) < 8, X.volume, 0)
    made = copula(X, np.arange(200) < 100).sample(2000)[0].lesions
    assert (made > 0).mean() == pytest.approx(0.04, abs=0.01) and set(made) & set(X.lesions) == {0}


@pytest.mark.parametrize("wild", [987654.3, 30000, -50000])
def test_one_wild_value_neither_shows_in_samples_nor_drags_others_along(wild):
    X, y = table(150, 0)
    model = copula(X.assign(volume=[wild, *X.volume[1:]]), y)
    assert model.sample(5000)[0].volume.between(X.volume.min(), X.volume.max()).all()


def test_very_small_numbers_keep_their_decimals():
    X, y = table(100, 0)
    rows = copula(X.assign(tau=[float(f"{value}e-15") for value in X.tau]), y).sample(300)[0]
    assert (rows.tau == [float(f"{value:.16f}") for value in rows.tau]).all() and rows.tau.nunique() > 100


def test_one_persons_many_visits_do_not_make_a_crowd_for_their_blanks():
    people, y = np.r_[np.arange(40), np.full(6, 40)], np.r_[np.zeros(40, int), np.ones(6, int)]
    raw = np.ones((46, 3))
    raw[people == 40, 1:] = np.nan
    assert max(of_class["rates"].max() for of_class in fit_blanks(raw, y, people)) <= 1 / 5
