"""Each column's distribution in each class, as a line from normal scores to values.

The line passes through values that a crowd shares, and through the means of crowds of neighbours.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TypedDict

import numpy as np
from scipy.special import ndtr, ndtri

from adml.data.building.crowds import CROWD, one_value_each
from adml.evaluation.subgroups import one_per_person
from adml.methods.synthetic.grids import grid_of, unit_of
from adml.models.rows import Rows

GROUPS = 32  # at most, of equal width in normal scores
COMMON = 1 / 64  # the share of people from which a measurement's value keeps its own frequency
MOST_CODES = 12  # a column with more values is a measurement
WILD = 3  # times the range that is left without the few most extreme people
FAR = 9.0  # a score that is never reached
# A line ends in two knots: how many people are expected beyond each, and how far each is towards the end.
TAIL_PEOPLE, TAIL_REACH = np.array([0.6, 0.01]), np.array([0.9, 1])
REACHES = 4 * 0.8 ** np.arange(16)  # of that end beyond the last crowd's mean, in the crowd's spreads

_Shape = tuple[int, tuple[tuple[int, int], ...], float]  # a count of values, and the arguments of `_lines`


class Marginals(TypedDict):
    scores: np.ndarray  # (classes, columns, knots), rising. The last knot repeats, to fill the array
    values: np.ndarray  # likewise; NaN for a column that too few people have
    grid: np.ndarray  # (3, columns): see `grids.grid_of`


def fit_marginals(rows: Rows, is_text: np.ndarray, n_classes: int) -> Marginals:
    """Each person counts once."""
    people = rows.people * n_classes + rows.y
    first = np.isin(people, people[one_per_person(rows.people)])
    raw = one_value_each(rows.raw[first], people[first])
    y = one_value_each(rows.y[first, None], people[first])[:, 0]
    raw = np.where(is_text, raw, _without_wild_values(raw))
    # Lines with as many values, and flat at the same ranks, are drawn together: most of a proteome's are.
    alike, grid = defaultdict[_Shape, list](list), np.full((3, raw.shape[1]), np.nan)
    for j, column in enumerate(np.ascontiguousarray(raw.T)):
        known = ~np.isnan(column)
        distinct, counts = np.unique(column[known], return_counts=True)
        shared = (counts >= CROWD) | is_text[j]
        if len(distinct) <= MOST_CODES and shared.any() and counts[~shared].sum() < CROWD:
            known = np.isin(column, distinct[shared])  # between codes there is nothing to interpolate
        elif not is_text[j]:
            shared &= counts >= COMMON * known.sum()
            grid[:, j] = grid_of(distinct, counts)
        unit, common = unit_of(grid[:, j]), distinct[shared]
        for k in range(n_classes):
            in_class = known & (y == k)
            seen = np.sort(
                column[in_class if in_class.sum() >= (CROWD if shared.all() else 2 * CROWD) else known]
            )
            ranks = zip(*(seen.searchsorted(common, side).tolist() for side in ("left", "right")))
            flats = tuple((start, end) for start, end in ranks if start < end)
            alike[len(seen), flats, unit if flats else 0.0].append((k, j, seen))
    lines = {
        shape: _lines(np.array([seen for *_, seen in group]), *shape[1:]) for shape, group in alike.items()
    }
    n_knots = max(len(scores) for scores, _ in lines.values())
    all_scores, all_values = np.empty((2, n_classes, raw.shape[1], n_knots))
    for shape, (scores, values) in lines.items():
        *where, _ = zip(*alike[shape])
        knots = np.minimum(np.arange(n_knots), len(scores) - 1)
        all_scores[*where], all_values[*where] = scores[knots], values[:, knots]
    return {"scores": all_scores.astype(np.float32), "values": all_values.copy(), "grid": grid}


def _without_wild_values(raw: np.ndarray) -> np.ndarray:
    """One far value would drag its crowd's mean along, and could be read from it."""
    ordered, count, columns = np.sort(raw, axis=0), (~np.isnan(raw)).sum(0), np.arange(raw.shape[1])
    depth = (count // 4).clip(1, CROWD) - 1
    low, high = ordered[depth, columns], ordered[count - 1 - depth, columns]
    reach = np.where(high > low, WILD * (high - low), np.inf)
    return np.where((raw < low - reach) | (raw > high + reach), np.nan, raw)


@cache
def _even_cuts(n: int) -> np.ndarray:
    """Where to cut `n` sorted values into groups, each at least a crowd, that are smaller in the tails."""
    lower = [0]
    for cut in (n * ndtr(np.linspace(-3, 0, GROUPS // 2 + 1))).round().astype(int):
        if (cut := max(cut, lower[-1] + CROWD)) <= (n - CROWD) / 2:
            lower.append(cut)
    return np.union1d(lower, n - np.array(lower))


def _lines(seen: np.ndarray, flats: Sequence[tuple[int, int]], unit: float) -> tuple[np.ndarray, np.ndarray]:
    """The knots' scores, and their values (lines, knots), for sorted values (lines, people).

    `flats` are the ranks at which each shared value starts and ends. A line is flat there.
    """
    n, cuts = seen.shape[1], _even_cuts(seen.shape[1])
    starts, ends = np.array(flats, int).reshape(-1, 2).T
    if n < CROWD and not len(starts):
        return np.zeros(1), np.full((len(seen), 1), np.nan)
    if len(starts):
        clear = ((cuts[:, None] <= starts - CROWD) | (cuts[:, None] >= ends + CROWD)).all(1)
        cuts = np.unique(np.concatenate([[0, n], cuts[clear], starts, ends]))
    sizes, edges = np.diff(cuts), ndtri(cuts / n).clip(-FAR, FAR)
    flat = (cuts[:-1, None] == starts).any(1)
    means = np.where(flat, seen[:, cuts[:-1]], np.add.reduceat(seen, cuts[:-1], axis=1) / sizes)
    mean_scores = -np.diff(np.exp(-(edges**2) / 2)) / np.sqrt(2 * np.pi) * n / sizes
    # A crowd has one knot, and the few people between two flat stretches have none. A flat stretch has two,
    # and a jump on each side, without which its neighbours would be rounded onto it.
    low, high, jumps = np.where(flat, edges[:-1], mean_scores), edges[1:], flat & (unit > 0)
    used = np.stack([jumps, flat | (sizes >= CROWD), flat, jumps], axis=1)
    first, last = np.flatnonzero(used[:, 1])[[0, -1]]
    used[first, 0] = used[last, 3] = False
    scores, tail = np.stack([low, low, high, high], axis=1)[used], -ndtri(TAIL_PEOPLE / n)
    values = (means[:, :, None] + 0.499 * unit * np.array([-1, 0, 0, 1]))[:, used]
    if first == 0 and not flat[0]:
        scores, values = (
            np.append(-tail[::-1], scores),
            np.hstack([-_ends(-seen[:, : sizes[0]])[:, ::-1], values]),
        )
    if last == len(flat) - 1 and not flat[-1]:
        scores, values = np.append(scores, tail), np.hstack([values, _ends(seen[:, -sizes[-1] :])])
    return scores, values


def _ends(crowds: np.ndarray) -> np.ndarray:
    """(lines, 2): values above each crowd's mean, and short of its highest value, which is someone's."""
    mean = crowds.mean(1, keepdims=True)
    reaches = crowds.std(1, keepdims=True) * REACHES
    within = reaches < 0.95 * (crowds.max(1, keepdims=True) - mean)
    return mean + TAIL_REACH * reaches.max(1, keepdims=True, initial=0, where=within)


def from_scores(z: np.ndarray, y: np.ndarray, marginals: Marginals) -> np.ndarray:
    """Normal scores to values, (rows, columns), not yet on their grid."""
    raw = np.empty(z.shape)
    for k, lines in enumerate(zip(marginals["scores"], marginals["values"])):
        in_class = np.ascontiguousarray(z[y == k].T, float)
        for column, scores, values in zip(in_class, *lines):
            column[:] = np.interp(column, scores, values)
        raw[y == k] = in_class.T
    return raw


def share_bounds(raw: np.ndarray, y: np.ndarray, marginals: Marginals) -> tuple[np.ndarray, np.ndarray]:
    """As `copula.rank_bounds`, for new rows: the shares of their class that lie below and up to each cell."""
    bounds = np.empty((2, *raw.shape))
    for k, lines in enumerate(zip(marginals["scores"], marginals["values"])):
        for j, (scores, values) in enumerate(zip(*lines)):
            margins = 1e-9 * (np.abs(values).max() or 1) * np.array([[-1], [1]])
            around = raw[y == k, j].clip(values[0], values[-1]) + margins
            bounds[:, y == k, j] = ndtr(np.interp(around, values, scores))
    return np.nan_to_num(bounds[0], nan=0), np.nan_to_num(bounds[1], nan=1)
