"""Resampling people, with each draw held as a column of row weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adml.evaluation.metrics import scored_classes

N_DRAWS = 1000
MAX_CELLS = 500_000  # weights held at once


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


def weight_batches(y: np.ndarray, groups: np.ndarray | None, seed: int) -> Iterator[np.ndarray]:
    """How often each row's person is drawn, (rows, draws). People are drawn within their highest class."""
    person = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    stratum = np.zeros(person.max() + 1, dtype=int)
    np.maximum.at(stratum, person, y)
    strata = [np.flatnonzero(stratum == k) for k in np.unique(stratum)]
    rng = np.random.default_rng(seed)
    batch = max(MAX_CELLS // len(y), 10)
    for start in range(0, N_DRAWS, batch):
        n = min(batch, N_DRAWS - start)
        drawn = np.vstack([rng.choice(people, (len(people), n)) for people in strata])  # (people, n)
        counts = np.bincount((drawn * n + np.arange(n)).ravel(), minlength=drawn.size)
        yield counts.reshape(-1, n).astype(np.float32)[person]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, with NaN to mark the draws in which it is undefined."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """The mean over the first axis, skipping NaN."""
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))


def _class_auc(positive: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    tested = ~np.isnan(score)
    cases, controls = np.flatnonzero(positive & tested), np.flatnonzero(~positive & tested)
    controls = controls[score[controls].argsort()]
    below = np.zeros((len(controls) + 1, weights.shape[1]), dtype=weights.dtype)
    np.cumsum(weights[controls], axis=0, out=below[1:])
    first, last = (score[controls].searchsorted(score[cases], side) for side in ("left", "right"))
    own = weights[cases]
    wins = (own * (below[first] + below[last])).sum(axis=0, dtype=float)
    return ratio(wins, 2 * own.sum(axis=0, dtype=float) * below[-1])


def weighted_auc(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Per draw, the AUC pooled within each repeat and averaged over repeats.

    probabilities: (repeats, rows, classes), NaN where a repeat did not test a row; weights: (rows, draws).
    """
    classes = scored_classes(probabilities.shape[2])
    by_repeat = [
        np.mean([_class_auc(y == k, p[:, k], weights) for k in classes], axis=0) for p in probabilities
    ]
    return mean_of_defined(np.array(by_repeat))


def percentile_interval(value: float, draws: np.ndarray) -> Interval | None:
    """The central 95% of the defined draws, widened to hold `value`."""
    draws = draws[np.isfinite(draws)]
    if not np.isfinite(value) or not len(draws):
        return None
    low, high = np.percentile(draws, [2.5, 97.5])
    return Interval(float(value), float(min(low, value)), float(max(high, value)))
