"""Permutation importance of groups of columns, on held-out rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from adml.evaluation.bootstrap import Interval
from adml.evaluation.metrics import SMALLEST_PROBABILITY

MAX_CELLS = 4_000_000  # of the matrix handed to the model in one call


class Importance(NamedTuple):
    """What happens, on average, when a subject is given another's values for some columns."""

    shift: Interval  # the probability that moves between classes
    loss: Interval  # the rise in log loss
    n: int


def permutation_effects(
    probabilities: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    y: np.ndarray,
    parts: Sequence[Sequence[int]],
    n_rows: int,
    *,
    seed: int = 0,
) -> np.ndarray:
    """Each part's effect on up to `n_rows` of two or more rows: (parts, rows, 2), the shift and the loss.

    All parts meet the same pairs of rows, so that their ranking is less noisy than their sizes.
    """
    order = np.random.default_rng(seed).permutation(len(x))
    rows, donors, y = x[order[:n_rows]], x[np.roll(order, 1)[:n_rows]], y[order[:n_rows]]
    differs = (rows != donors) & ~(np.isnan(rows) & np.isnan(donors))
    member = np.zeros((len(parts), x.shape[1]), dtype=bool)
    for k, columns in enumerate(parts):
        member[k, list(columns)] = True
    # A swap that changes no value changes no prediction, and on sparse items most do not.
    part, row = np.nonzero([differs[:, list(columns)].any(axis=1) for columns in parts])
    before = np.asarray(probabilities(rows), dtype=float)
    after = np.tile(before, (len(parts), 1, 1))  # (parts, rows, classes)
    step = max(MAX_CELLS // x.shape[1], 1)
    for start in range(0, len(part), step):
        p, r = part[start : start + step], row[start : start + step]
        after[p, r] = probabilities(np.where(member[p], donors[r], rows[r]))
    position = np.arange(len(rows))
    kept, left = (chances[..., position, y].clip(SMALLEST_PROBABILITY) for chances in (before, after))
    return np.stack([np.abs(after - before).sum(axis=2) / 2, np.log(kept / left)], axis=2)


def summarise(effects: np.ndarray) -> list[Importance]:
    """Means over independent rows, with t intervals. effects: (parts, rows, 2)."""
    n = effects.shape[1]
    means = effects.mean(axis=1)
    margins = stats.t.ppf(0.975, n - 1) * effects.std(axis=1, ddof=1) / n**0.5
    return [
        Importance(
            Interval(shift, max(shift - a, 0), min(shift + a, 1)), Interval(loss, loss - b, loss + b), n
        )
        for (shift, loss), (a, b) in zip(means.tolist(), margins.tolist())
    ]
