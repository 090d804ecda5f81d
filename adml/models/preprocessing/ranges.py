"""The range of each column in training, by which a new value is judged unusual, or in another unit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from adml.data.building import crowds
from adml.data.plausible import CODES
from adml.models.preprocessing import column_stats

UNUSUAL = 2.0  # standard deviations beyond the range
FEW_COLUMNS = 20
FACTOR = 5.0  # the smallest that counts as another unit. Pounds for kilograms are only unusual
SIGNED_FACTOR = 20.0  # likewise for a column that reaches zero, whose tail may be long
SMALL_SCORE = 200  # a score that stays below this may have any lower whole value, however rare
FEWEST_VALUES = 10  # people: with fewer, a column has no range


@dataclass(frozen=True)
class Ranges:
    """By column, with NaN where there is none. The ends are rounded outwards, so they are nobody's values."""

    low: np.ndarray
    high: np.ndarray
    usual_low: np.ndarray  # these two are wider
    usual_high: np.ndarray
    whole: np.ndarray  # whether all values are whole numbers

    @classmethod
    def of(cls, raw: np.ndarray, people: np.ndarray, numeric: np.ndarray, clinical: np.ndarray) -> Self:
        """Among many columns, some value is always far out. So the margin grows, but for `clinical` ones."""
        raw = np.where(numeric & (crowds.headcount(~np.isnan(raw), people) >= FEWEST_VALUES), raw, np.nan)
        margin = UNUSUAL + ~clinical * max(np.log(raw.shape[1] / FEW_COLUMNS) / 2, 0)
        positive, median = ~(raw <= 0).any(0), column_stats.medians(raw)
        extremes = crowds.extremes(raw, people)
        plain = _ends(raw, extremes, margin)
        log_raw, log_extremes = (np.log(np.where(positive, x, np.nan)) for x in (raw, extremes))
        logged = np.exp(_ends(log_raw, log_extremes, margin).clip(max=100))
        low, high = np.where(positive, logged[:2], plain[:2])
        # A skewed column's tail is judged on the logarithmic scale, on which it is shorter.
        skewed = positive & (high - median > 2 * (median - low))
        usual_low, usual_high = np.where(skewed, logged[2:], plain[2:])
        return cls(low, high, usual_low, usual_high, whole=~(raw % 1 > 0).any(0))

    @classmethod
    def from_moments(cls, moments: np.ndarray, numeric: np.ndarray) -> Self:
        """Wide ones, for a model that kept no more than each column's mean and spread."""
        mean, spread = moments
        spread = np.where(numeric & (spread > 0), spread, np.nan)
        low, high, usual_low, usual_high = (mean + n * spread for n in (-3, 3, -5, 10))
        return cls(low, high, usual_low, usual_high, whole=(mean >= 0) & (high < SMALL_SCORE))

    def unusual(self, raw: np.ndarray) -> np.ndarray:
        """(rows, columns). One more than the most that a flag or a count has had is never unusual."""
        next_step = self.whole & (raw >= self.low - 1) & (raw <= self.high + 1)
        return ((raw < self.usual_low) | (raw > self.usual_high)) & ~next_step

    def stands_for_blank(self, raw: np.ndarray) -> np.ndarray:
        """(rows, columns): a negative code far below the range, or the zero of a measurement that failed."""
        if not (raw <= 0).any():
            return np.zeros(raw.shape, bool)
        negative = np.isin(raw, CODES[CODES < 0]) & ((self.low > 0) | ((raw <= -9) & self.unusual(raw)))
        measured = (self.high < 2 * FACTOR * self.low) & ~(self.whole & (self.high < SMALL_SCORE))
        return negative | ((raw == 0) & (self.low > 0) & measured)

    def other_unit(self, raw: np.ndarray) -> np.ndarray:
        """(rows, columns): off by a factor or a logarithm. A wide range must be missed by more."""
        positive = self.low > 0
        span = np.divide(self.high, self.low, out=np.ones(len(self.low)), where=positive)
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        too_large = np.abs(raw) > np.where(positive, np.maximum(span, FACTOR), SIGNED_FACTOR) * size
        too_small = (raw < self.low / np.maximum(np.sqrt(span), FACTOR)) & ((raw > 0) | (span < 2 * FACTOR))
        ends = np.log(np.where(self.low > 1, [self.low, self.high], np.nan))
        logarithm = (raw < self.low / 2) & (raw > ends[0] / np.log(10)) & (raw < ends[1] / np.log(2))
        counted = self.whole & (raw % 1 == 0)
        logarithm &= ~counted & (span < FACTOR**3)
        low_score = counted & (self.high < SMALL_SCORE)
        return (too_large & self.unusual(raw)) | (
            positive & (too_small | logarithm) & (raw != 0) & ~low_score
        )


def _ends(values: np.ndarray, extremes: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """The lowest and highest value, rounded to a quarter of the spread, and the usual ends: (4, columns)."""
    mean, spread = column_stats.moments(values)
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.nan)
    low, high = 4 * (extremes - mean) / spread
    low, high = (np.ceil(low) - 1) / 4, (np.floor(high) + 1) / 4
    return mean + spread * np.stack([low, high, low - margin, high + margin])
