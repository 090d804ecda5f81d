"""The AUC of one model, and of the winner among several, with intervals over people.

Probabilities are out of fold, (repeats, rows, classes), with NaN where a repeat did not test a row.
"""

from collections.abc import Mapping

import numpy as np

from adml.errors import UserError
from adml.evaluation.bootstrap import (
    Interval,
    mean_of_defined,
    percentile_interval,
    weight_batches,
    weighted_auc,
)

__all__ = ["Interval", "auc_interval", "selection_corrected_auc"]


def _required(interval: Interval | None) -> Interval:
    if interval is None:
        raise UserError(
            "The AUC is undefined: a class has too few tested subjects. Merge or drop that class."
        )
    return interval


def auc_interval(
    y: np.ndarray, groups: np.ndarray | None, probabilities: np.ndarray, *, seed: int = 0
) -> Interval:
    """The AUC pooled within each repeat and averaged over repeats, with a percentile bootstrap interval."""
    y = np.asarray(y)
    value = weighted_auc(y, probabilities, np.ones((len(y), 1)))[0]
    draws = [weighted_auc(y, probabilities, weights) for weights in weight_batches(y, groups, seed)]
    return _required(percentile_interval(value, np.concatenate(draws)))


def selection_corrected_auc(
    y: np.ndarray, groups: np.ndarray | None, candidates: Mapping[str, np.ndarray], *, seed: int = 0
) -> Interval:
    """The AUC to expect from the best candidate (bootstrap bias-corrected CV, Tsamardinos et al. 2018).

    Each draw of people picks its winner, which is then scored on the people who were not drawn.
    """
    y, arrays = np.asarray(y), list(candidates.values())
    if len(arrays) == 1:
        return auc_interval(y, groups, arrays[0], seed=seed)
    scored = []
    for weights in weight_batches(y, groups, seed):
        winners = np.nan_to_num([weighted_auc(y, p, weights) for p in arrays]).argmax(axis=0)
        left_out = (weights == 0).astype(weights.dtype)
        scored += [weighted_auc(y, arrays[k], left_out[:, winners == k]) for k in np.unique(winners)]
    draws = np.concatenate(scored)
    return _required(percentile_interval(float(mean_of_defined(draws)), draws))
