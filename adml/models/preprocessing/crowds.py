"""What a model may keep of a column: only what a crowd of people has, and never one person's value."""

import numpy as np
import pandas as pd

CROWD = 5  # people


def one_value_each(raw: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each person's first known value of each column: (people, columns), in order of appearance."""
    if len(np.unique(people)) == len(people):
        return raw
    return pd.DataFrame(raw).groupby(people, sort=False).first().to_numpy()


def too_few(raw: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The columns whose mean would give someone away: fewer than a crowd have a value, or an unusual one."""
    middle = np.sort(raw, axis=0)[((~np.isnan(raw)).sum(0) - 1) // 2, np.arange(raw.shape[1])]
    known = ~np.isnan(raw)
    have, differ = (
        (~np.isnan(one_value_each(np.where(cells, 1.0, np.nan), people))).sum(0)
        for cells in (known, known & (raw != middle))
    )
    return (have > 0) & ((have < CROWD) | ((differ > 0) & (differ < CROWD)))


def middles(values: np.ndarray) -> np.ndarray:
    """Each column's median if a crowd shares it, or else the mean of the crowd in the middle.

    values: (people, columns), with blanks.
    """
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(0)
    median = ordered[(count - 1) // 2, np.arange(values.shape[1])]
    central = np.abs(np.arange(len(values))[:, None] - (count - 1) / 2) <= CROWD / 2
    central &= ~np.isnan(ordered)
    mean = np.where(central, ordered, 0).sum(0) / central.sum(0).clip(1)
    return np.where((values == median).sum(0) >= CROWD, median, mean)
