"""Splitting subjects into groups that are judged apart."""

from itertools import pairwise

import numpy as np
import pandas as pd

MIN_PEOPLE = 5  # of each class, for a group's score to be shown
MAX_NUMERIC_LEVELS = 5  # a number with more values than this is cut into thirds
UNKNOWN, RARE = "not recorded", "rare values"


def is_continuous(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and values.nunique() > MAX_NUMERIC_LEVELS


def levels(values: pd.Series, person: np.ndarray) -> dict[str, np.ndarray]:
    """Each group's name and row mask: one per value, or thirds of a continuous measure.

    Values that fewer than MIN_PEOPLE have form one group, so that none is named.
    """
    if is_continuous(values):
        cuts = sorted(
            {float(f"{cut:.3g}") for cut in values.quantile([1 / 3, 2 / 3], interpolation="nearest")}
        )
        names = [f"under {cuts[0]:g}", *(f"{a:g} to under {b:g}" for a, b in pairwise(cuts))]
        values = pd.cut(
            values, [-np.inf, *cuts, np.inf], right=False, labels=[*names, f"{cuts[-1]:g} or more"]
        )
    codes, distinct = pd.factorize(values, sort=True)
    masks = {
        f"{value:g}" if isinstance(value, float) else str(value): codes == k
        for k, value in enumerate(distinct)
    }
    masks = {name: mask for name, mask in masks.items() if len(np.unique(person[mask])) >= MIN_PEOPLE}
    rest = {RARE: (codes >= 0) & ~np.any(list(masks.values()), axis=0), UNKNOWN: codes < 0}
    return masks | {name: mask for name, mask in rest.items() if mask.any()}


def people_by_class(y: np.ndarray, person: np.ndarray, n_classes: int) -> list[int]:
    """How many people have a row of each class."""
    return [len(np.unique(person[y == k])) for k in range(n_classes)]


def one_per_person(person: np.ndarray) -> np.ndarray:
    """The position of each person's first row, for methods that need independent rows."""
    return np.sort(np.unique(person, return_index=True)[1])
