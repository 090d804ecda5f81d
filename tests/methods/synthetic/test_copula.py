import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import rankdata

from adml.methods.synthetic import copula


def mixed(n, rng):
    """A measurement, an ordinal item and a flag, with blanks, and two classes."""
    raw = np.column_stack([rng.lognormal(size=n), rng.integers(0, 9, n), rng.random(n) < 0.1])
    return np.where(rng.random(raw.shape) < 0.2, np.nan, raw), np.arange(n) % 2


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
    fitted = copula.Scores(*bounds, rng).fit()
    matrix = copula.scaled(np.eye(shape[1]), fitted, 1)
    assert np.abs(matrix - (np.eye(shape[1]) + 1) / 2).mean() < 0.04
    np.testing.assert_allclose(copula.spread(fitted), 1, atol=0.1)


def test_the_basis_of_a_wide_table_does_not_span_its_rows():
    rng = np.random.default_rng(0)
    z = rng.standard_normal((100, 400))
    basis = copula.correlation(z, rng)["basis"]
    assert (np.square(z @ basis).sum(1) / np.square(z).sum(1)).max() < 0.6


def test_evened_scores_keep_their_ranks_and_fill_every_quantile():
    rng = np.random.default_rng(0)
    z, y = rng.normal(1, 2, (205, 3)), np.arange(205) // 100
    even = copula.evened(z, y, rng)
    np.testing.assert_array_equal(even[:100].argsort(0), z[:100].argsort(0))
    np.testing.assert_array_equal(np.sort((100 * ndtr(even[100:200, 1])).astype(int)), np.arange(100))
    np.testing.assert_array_equal(even[200:], z[200:])  # too few to rank
