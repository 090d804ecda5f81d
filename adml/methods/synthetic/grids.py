"""The values that a column can take: its decimals, and any even steps, as of a standardised test score."""

import numpy as np

from adml.data.building.crowds import CROWD

DECIMALS = np.arange(23)  # higher powers of ten are not exact
TOLERANCE = 1e-4  # of a step
FILLED = 0.25  # the least share of the steps that somebody must have, or they would point to single people


def grid_of(distinct: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """The decimals, the step and its origin, for a column's sorted values. NaN where it has none."""
    if len(distinct) < 2:
        return np.nan, np.nan, np.nan
    powers = 10.0 ** DECIMALS[:, None]
    misfits = ((distinct * powers).round() / powers != distinct) @ counts
    fits = DECIMALS[misfits < min(CROWD, counts.sum() / 10)]  # a few may have been typed more finely
    decimals, gaps = float(fits[0]) if len(fits) else np.nan, np.diff(distinct)
    if len(distinct) > CROWD and distinct[-1] - distinct[0] < gaps.min() * len(distinct) / FILLED:
        places = np.r_[0, (gaps / gaps.min()).round().cumsum()]
        step = (distinct[-1] - distinct[0]) / places[-1]
        if np.abs(distinct[0] + step * places - distinct).max() < TOLERANCE * step:
            return decimals, step, distinct[0] % step
    return decimals, np.nan, np.nan


def unit_of(grid: np.ndarray) -> float:
    """The least distance between two values of one column; 0 if it has no grid."""
    decimals, step, _ = grid.tolist()
    return step if step > 0 else 10**-decimals if decimals >= 0 else 0.0


def on_grid(raw: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """raw: (rows, columns); grid: (3, columns)."""
    decimals, step, origin = grid
    stepped = origin + ((raw - origin) / step).round() * step
    raw = np.where(np.abs(stepped - raw) > TOLERANCE * step, stepped, raw)
    return np.where(np.isnan(decimals), raw, (raw * 10**decimals).round() / 10**decimals + 0.0)
