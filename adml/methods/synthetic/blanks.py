"""Which cells are blank together. Patterns are kept for crowds only: a rare one could point to a person."""

from typing import TypedDict

import numpy as np

from adml.data.building.crowds import CROWD
from adml.evaluation.subgroups import one_per_person

GROUPS = 64  # about as many at most, in each class


class BlankPatterns(TypedDict):
    """Of one class, in groups of people with the same or like blanks."""

    rates: np.ndarray  # (groups, columns)
    shares: np.ndarray  # (groups,)


def fit_blanks(raw: np.ndarray, y: np.ndarray, people: np.ndarray) -> list[BlankPatterns]:
    """For each class, from one row of each person. A class of less than a crowd gets everyone's."""
    blank = np.isnan(raw)
    by_class = [np.flatnonzero(y == k)[one_per_person(people[y == k])] for k in np.unique(y)]
    return [_grouped(blank[rows if len(rows) >= CROWD else one_per_person(people)]) for rows in by_class]


def _grouped(blank: np.ndarray) -> BlankPatterns:
    size = max(CROWD, len(blank) // GROUPS)
    # With the columns that are most often blank first, like patterns sort next to each other.
    packed = np.packbits(blank[:, np.argsort(-blank.sum(0), kind="stable")], axis=1)
    _, pattern, counts = np.unique(
        [row.tobytes() + b"." for row in packed], return_inverse=True, return_counts=True
    )
    groups = [np.flatnonzero(pattern == k) for k in np.flatnonzero(counts >= size)]
    order = np.argsort(pattern, kind="stable")
    if len(rare := order[counts[pattern[order]] < size]) >= size or not groups:
        groups += np.array_split(rare, max(len(rare) // size, 1))
    else:
        groups[0] = np.r_[groups[0], rare]
    rates = np.array([blank[rows].mean(0) for rows in groups], np.float32)
    return {"rates": rates, "shares": np.array(list(map(len, groups))) / len(blank)}


def with_blanks(raw: np.ndarray, y: np.ndarray, patterns: list[BlankPatterns], seed: int) -> np.ndarray:
    """Synthetic rows with blanks like those of their class."""
    rng, raw = np.random.default_rng(seed), raw.copy()
    for k, of_class in enumerate(patterns):
        rows, columns = np.flatnonzero(y == k), np.flatnonzero(of_class["rates"].any(0))
        group = rng.choice(len(of_class["shares"]), len(rows), p=of_class["shares"])
        i, j = np.nonzero(rng.random((len(rows), len(columns))) < of_class["rates"][:, columns][group])
        raw[rows[i], columns[j]] = np.nan
    return raw
