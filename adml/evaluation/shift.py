"""How a new cohort's columns differ from those that a model was trained on."""

from typing import NamedTuple

import numpy as np

MEAN_LIMIT = 0.5  # in training standard deviations
SPREAD_LIMIT = 2.0  # as a ratio, either way
BLANK_LIMIT = 0.2
STANDARD_ERRORS = 3  # a difference must also exceed this many, or small cohorts would flag every column


class Shift(NamedTuple):
    """One column. The mean and spread are None for categories, constants and columns with no values."""

    column: str
    mean: float | None  # the difference from the training mean, in training standard deviations
    spread: float | None  # the ratio to the training standard deviation
    blank: float  # the share of values that are missing or unknown to the model
    flagged: bool


def _shift(column: str, values: np.ndarray, centre: float, scale: float) -> Shift:
    known = values[~np.isnan(values)]
    blank = 1 - len(known) / len(values)
    if len(known) < 2 or not scale > 0:
        moved = scale == 0 and len(known) > 0 and not np.isclose(np.median(known), centre)
        return Shift(column, None, None, blank, bool(blank > BLANK_LIMIT or moved))
    mean, spread = float((known.mean() - centre) / scale), float(known.std() / scale)
    noise = STANDARD_ERRORS / len(known) ** 0.5
    limit = max(SPREAD_LIMIT, 1 + noise)
    # A rare flag's spread swings with a single subject, so only graded columns are judged by theirs.
    stretched = len(np.unique(known)) > 2 and not 1 / limit <= spread <= limit
    return Shift(
        column, mean, spread, blank, abs(mean) > max(MEAN_LIMIT, noise) or stretched or blank > BLANK_LIMIT
    )


def shifts(columns: list[str], raw: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> list[Shift]:
    """Every column, flagged ones first and by the size of their shift. A category's scale is NaN."""
    by_column = map(_shift, columns, raw.T, centres, scales)
    return sorted(by_column, key=lambda shift: (not shift.flagged, -abs(shift.mean or 0), -shift.blank))
