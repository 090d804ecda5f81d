"""What a model may keep of a column: only what a crowd of people has, and never one person's value."""

import numpy as np
import pandas as pd

CROWD = 5  # people


def one_value_each(raw: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each person's first known value of each column: (people, columns), in order of appearance."""
    if len(np.unique(people)) == len(people):
        return raw
    return pd.DataFrame(raw).groupby(people, sort=False).first().to_numpy()


def headcount(cells: np.ndarray, people: np.ndarray) -> np.ndarray:
    """For each column of a mask, how many people have a marked cell."""
    if len(np.unique(people)) == len(people):
        return cells.sum(0)
    return pd.DataFrame(cells).groupby(people, sort=False).any().to_numpy().sum(0)


def too_few(raw: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The columns whose mean would give someone away: fewer than a crowd have a value, or an unusual one."""
    known = ~np.isnan(raw)
    middle = np.sort(raw, axis=0)[(known.sum(0) - 1) // 2, np.arange(raw.shape[1])]
    have, differ = headcount(known, people), headcount(known & (raw != middle), people)
    return (have > 0) & ((have < CROWD) | ((differ > 0) & (differ < CROWD)))


def extremes(raw: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Each column's lowest and highest value, (2, columns), to be rounded outwards.

    Rounding hides nothing among coarse values, such as counts. So unless a crowd has the extreme, it is first
    moved outwards to a number that any of three neighbouring values would give. Positive values stay so.
    """
    low, high, gaps = np.fmin.reduce(raw), np.fmax.reduce(raw), np.diff(np.sort(raw, axis=0), axis=0)
    gap = np.fmin.reduce(np.where(gaps > 0, gaps, np.nan), initial=np.nan)
    below, above = (
        np.floor(np.round(sign * end / (3 * gap), 6)) * 3 * gap * sign for sign, end in ((1, low), (-1, high))
    )
    moved = np.fmin(np.where((below <= 0) & (low > 0), gap, below), low), np.fmax(above, high)
    return np.where([headcount(raw == end, people) < CROWD for end in (low, high)], moved, (low, high))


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
