import numpy as np
import pytest
from scipy.stats import rankdata

from adml.methods.graph_fusion import copula


def mixed(n, rng):
    """A measurement, an ordinal item and a flag, with blanks, and two classes."""
    raw = np.column_stack([rng.lognormal(size=n), rng.integers(0, 9, n), rng.random(n) < 0.1])
    return np.where(rng.random(raw.shape) < 0.2, np.nan, raw), np.arange(n) % 2


@pytest.mark.parametrize("seed", range(5))
def test_scores_become_values_as_by_a_search_of_the_quantile_tables(seed):
    rng = np.random.default_rng(seed)
    marginals, z = copula.fit_marginals(*mixed(150, rng), 2), 2 * rng.standard_normal((500, 3))
    made = copula.from_scores(z, np.ones(500), marginals)
    scores, values = marginals["scores"][1], marginals["values"][1]
    np.testing.assert_allclose(made[:, 0], np.interp(z[:, 0], scores[0], values[0]))
    for j in (1, 2):
        np.testing.assert_array_equal(made[:, j], values[j, scores[j].searchsorted(z[:, j])])


def test_rank_bounds_span_ties_within_a_class():
    raw, y = mixed(80, np.random.default_rng(0))
    low, high = copula.rank_bounds(raw, y)
    for k in (0, 1):
        count = (~np.isnan(raw[y == k])).sum(0)
        first, last = (rankdata(raw[y == k], how, axis=0, nan_policy="omit") for how in ("min", "max"))
        np.testing.assert_allclose(low[y == k], np.nan_to_num((first - 1) / count, nan=0), atol=1e-6)
        np.testing.assert_allclose(high[y == k], np.nan_to_num(last / count, nan=1), atol=1e-6)


@pytest.mark.parametrize("shape", [(6000, 200), (600, 2000)])
def test_a_large_table_gives_back_its_correlation(shape):
    assert np.prod(shape) > copula.LARGE
    rng = np.random.default_rng(0)
    raw = rng.standard_normal(shape) + rng.standard_normal((shape[0], 1))  # all correlate by a half
    raw[rng.random(shape) < 0.1] = np.nan
    bounds = copula.rank_bounds(raw, np.zeros(len(raw)))
    _, fitted = copula.normal_scores(*bounds, np.ones(len(raw), bool), rng)
    matrix = copula.scaled(np.eye(shape[1]), fitted, 1)
    assert np.abs(matrix - (np.eye(shape[1]) + 1) / 2).mean() < 0.04
    np.testing.assert_allclose(copula.spread(fitted), 1, atol=0.1)
