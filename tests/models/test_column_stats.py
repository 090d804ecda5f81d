import numpy as np
import pandas as pd
import pytest

from adml.models.preprocessing import column_stats


def awkward(seed):
    """Heavy tails, a rare flag, a constant, one value alone, and blanks alone."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 90))
    matrix = rng.standard_cauchy((n, 8))
    matrix[:, 0], matrix[:, 1] = rng.random(n) < 0.04, 7
    matrix[rng.random(matrix.shape) < 0.3] = np.nan
    matrix[1:, 2] = matrix[:, 3] = np.nan
    return matrix


@pytest.mark.parametrize("seed", range(20))
def test_statistics_equal_those_of_pandas(seed):
    frame = pd.DataFrame(matrix := awkward(seed))
    np.testing.assert_allclose(column_stats.moments(matrix), [frame.mean(), frame.std(ddof=0)], atol=1e-12)
    np.testing.assert_allclose(column_stats.medians(matrix), frame.median())
    low, high = frame.quantile(0.05, interpolation="higher"), frame.quantile(0.95, interpolation="lower")
    step = (frame - low).abs().where(lambda gap: gap > 0).min()
    reach = 3 * (high - low).where(high > low, step).fillna(0)
    np.testing.assert_allclose(column_stats.winsorised(matrix), frame.clip(low - reach, high + reach, axis=1))
