"""Tests of one model against another on the same subjects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar as mcnemar_test

from adml.evaluation.metrics import placements


class Difference(NamedTuple):
    """First model minus second, with a 95% interval and a two-sided p-value."""

    value: float
    low: float
    high: float
    p: float | None  # None when the difference is not zero yet has no variance to be tested against


class Discordance(NamedTuple):
    """How many subjects only one of two models got right."""

    first: int
    second: int
    p: float


def _difference(value: float, variance: float, distribution: Any) -> Difference:
    if variance < 1e-20:
        return Difference(value, value, value, 1.0 if abs(value) < 1e-10 else None)
    error = variance**0.5
    margin = float(distribution.ppf(0.975)) * error
    p = 2 * float(distribution.sf(abs(value) / error))
    return Difference(value, max(value - margin, -1.0), min(value + margin, 1.0), p)


def delong(positive: np.ndarray, first: np.ndarray, second: np.ndarray) -> Difference | None:
    """DeLong et al. 1988, on two models' scores for independent rows. Needs two rows of each class."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return None
    cases, controls = (
        placements(first[side], first[~side]) - placements(second[side], second[~side])
        for side in (positive, ~positive)
    )
    variance = cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls)
    return _difference(float(cases.mean()), float(variance), stats.norm)


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> Discordance:
    """McNemar's exact test, on whether each model got each independent row right."""
    first, second = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    return Discordance(first, second, float(mcnemar_test([[0, first], [second, 0]], exact=True).pvalue))


def corrected_t(differences: Sequence[float], test_to_train: float) -> Difference | None:
    """The resampled t-test on per-fold differences, corrected for overlapping training sets.

    Nadeau and Bengio 2003. `test_to_train` is the ratio of test to training subjects. Needs two folds.
    """
    n = len(differences)
    if n < 2:
        return None
    variance = (1 / n + test_to_train) * np.var(differences, ddof=1)
    return _difference(float(np.mean(differences)), float(variance), stats.t(n - 1))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjustment. An undefined test stays undefined and still counts in the family."""
    # statsmodels' version runs the garbage collector on each call, which takes longer than all the tests.
    values = np.array([1.0 if p is None else p for p in p_values])
    order, adjusted = values.argsort(), np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1)).clip(max=1)
    return [None if p is None else float(new) for p, new in zip(p_values, adjusted)]
