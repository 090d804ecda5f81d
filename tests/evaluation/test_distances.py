import numpy as np
import pytest
from scipy import linalg, stats
from sklearn.covariance import ledoit_wolf

from adml.evaluation.synthetic.distances import (
    NAMES,
    class_distances,
    distances,
    frechet,
    ks,
    mmd,
    squared_distances,
)


@pytest.mark.parametrize("pair", ["setosa_versicolor", "setosa_virginica", "versicolor_virginica"])
def test_energy_matches_r(pair, oracle, in_r):
    iris = oracle("iris_R").set_index("Species")
    a, b = (iris.loc[name].to_numpy() for name in pair.split("_"))
    assert distances(a, b)["energy"] * 25 == in_r(f"iris.edist.{pair}")


def test_ks_matches_scipy_on_tied_and_constant_columns():
    rng = np.random.default_rng(0)
    x, y = rng.poisson([0, 1, 5], (40, 3)), rng.poisson([0, 2, 5], (55, 3))
    np.testing.assert_allclose(ks(x, y), stats.ks_2samp(x, y).statistic, atol=1e-12)


def test_mmd_of_two_gaussians_has_its_closed_form():
    rng = np.random.default_rng(0)
    x, y, width = rng.normal(size=(1500, 2)), rng.normal(size=(1500, 2)) + np.array([2, 0]), 1.5
    exact = 2 * width**2 / (width**2 + 2) * (1 - np.exp(-4 / (2 * (width**2 + 2))))
    blocks = [squared_distances(a, b) for a, b in [(x, x), (y, y), (x, y)]]
    assert mmd(*blocks, width) == pytest.approx(exact, rel=0.06)


def test_mmd_is_unbiased_in_small_samples():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(1000, 2, 5, 3))
    found = [mmd(*(squared_distances(a, b) for a, b in [(x, x), (y, y), (x, y)]), 2) for x, y in pairs]
    assert abs(np.mean(found)) < 0.01  # the biased estimate averages 0.18


def test_frechet_of_a_shifted_and_stretched_sample_has_its_closed_form():
    x = np.random.default_rng(0).normal(size=(500, 4))
    x -= x.mean(axis=0)
    assert frechet(x, 3 * x + 1) == pytest.approx(4 + (3 - 1) ** 2 * x.var(axis=0).sum(), rel=1e-6)


@pytest.mark.parametrize("n_columns", [10, 120])
def test_frechet_in_the_rows_span_equals_the_full_shrunk_formula(n_columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, n_columns)) + rng.normal(size=(20, 1))
    y = 2 * rng.normal(size=(30, n_columns)) * rng.uniform(size=n_columns)
    a, b = ledoit_wolf(x)[0], ledoit_wolf(y)[0]
    exact = np.square(x.mean(0) - y.mean(0)).sum() + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real)
    assert frechet(x, y) == pytest.approx(exact, rel=1e-6)


def test_constant_samples_are_at_distance_zero():
    assert distances(np.ones((5, 30)), np.ones((6, 30))) == pytest.approx(dict.fromkeys(NAMES, 0))


def test_only_the_class_drawn_wrongly_rises_above_its_floor_whatever_the_units():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [150, 150, 2])
    held, train, made = rng.normal(size=(3, len(y), 6))
    made[y == 1] += 1.5
    found = class_distances(held, y, made, y, train, y, ["good", "bad", "rare"])
    assert {key.split("/")[1] for key in found} == {"good", "bad"}
    for name in NAMES:
        assert found[f"{name}/bad"] > 4 * max(found[f"{name}_floor/bad"], found[f"{name}/good"])
    units = 10.0 ** np.arange(6)
    rescaled = class_distances(held * units, y, made * units, y, train * units, y, ["good", "bad", "rare"])
    assert rescaled == pytest.approx(found, abs=1e-4)
