"""Training people beside held-out people, compared so that neither side is favoured.

Each measure gives every person a score without knowing their side. If a model gives nothing away, the sides
are interchangeable: the gap between them is 0 on average, and its standard error is known exactly.
"""

from typing import NamedTuple

import numpy as np

from adml.evaluation.metrics import placements
from adml.evaluation.subgroups import one_per_person
from adml.evaluation.synthetic.distances import at_most

MIN_PEOPLE = 5  # on each side of a fold
PRIVACY = "privacy/"  # how the names of its metrics start
PEOPLE = f"{PRIVACY}people"  # the metric that counts a fold's held-out people, and shows that it was audited


class Side(NamedTuple):
    """The rows of the training people, or of the held-out people."""

    x: np.ndarray  # (rows, columns), with NaN for a blank
    y: np.ndarray  # class positions
    person: np.ndarray
    stratum: np.ndarray  # only people of one stratum are compared, so it should tell the classes apart


class Crowd(NamedTuple):
    """People from both sides, with one row each."""

    x: np.ndarray
    y: np.ndarray
    stratum: np.ndarray
    trained: np.ndarray  # whether the model was fitted on the person

    @property
    def too_few(self) -> bool:
        return bool(min(self.trained.sum(), (~self.trained).sum()) < MIN_PEOPLE)


class Gap(NamedTuple):
    """A measure on both sides."""

    train: float
    held_out: float
    error: float  # the standard error of their difference, if the model gives nothing away

    @property
    def size(self) -> float:
        return self.train - self.held_out


def crowd_of(train: Side, held_out: Side, limit: int, rng: np.random.Generator) -> Crowd:
    """Up to `limit` people from each side, of the strata that both sides have."""

    def rows_of(side: Side, other: Side) -> np.ndarray:
        # A random visit: a side's first rows could be baseline visits, and the other's not.
        shuffled = rng.permutation(len(side.y))
        rows = np.sort(shuffled[one_per_person(side.person[shuffled])])
        return rows[np.isin(side.stratum[rows], other.stratum)]

    a, b = at_most(rows_of(train, held_out), limit, rng), at_most(rows_of(held_out, train), limit, rng)
    a, b = (
        a[np.isin(train.stratum[a], held_out.stratum[b])],
        b[np.isin(held_out.stratum[b], train.stratum[a])],
    )
    return Crowd(
        np.concatenate([train.x[a], held_out.x[b]]),
        np.concatenate([train.y[a], held_out.y[b]]),
        np.concatenate([train.stratum[a], held_out.stratum[b]]),
        np.arange(len(a) + len(b)) < len(a),
    )


def mean_gap(scores: np.ndarray, crowd: Crowd) -> Gap | None:
    """Each side's mean score, both in the held-out people's mix of strata. NaN marks a person without one."""
    by_stratum, weights = [], []
    for stratum in np.unique(crowd.stratum):
        among = (crowd.stratum == stratum) & ~np.isnan(scores)
        train, held_out = scores[among & crowd.trained], scores[among & ~crowd.trained]
        if len(train) and len(held_out):
            # Exactly the variance of the gap over all ways of dealing these people to the two sides.
            variance = scores[among].var(ddof=1) * (1 / len(train) + 1 / len(held_out))
            by_stratum.append((train.mean(), held_out.mean(), variance))
            weights.append(len(held_out))
    if sum(weights) < MIN_PEOPLE:
        return None
    share, (train, held_out, variances) = np.divide(weights, sum(weights)), np.transpose(by_stratum)
    return Gap(float(share @ train), float(share @ held_out), float(np.sqrt(share**2 @ variances)))


def auc_gap(scores: np.ndarray, crowd: Crowd) -> Gap | None:
    """The chance that a training person scores above a held-out person of their stratum, beside 0.5."""
    ranks = np.empty(len(scores))
    for stratum in np.unique(crowd.stratum):
        among = crowd.stratum == stratum
        ranks[among] = placements(scores[among], scores[among])
    gap = mean_gap(ranks, crowd)  # the gap in mean relative rank is the AUC less 0.5
    return gap and Gap(0.5 + gap.size, 0.5, gap.error)


def metric_names(measure: str) -> list[str]:
    """Of the fields of its `Gap`."""
    return [f"{PRIVACY}{measure}{suffix}" for suffix in ("", "_held_out", "_error")]


def as_metrics(crowd: Crowd, gaps: dict[str, Gap | None]) -> dict[str, float]:
    """An undefined measure is left out."""
    metrics = {PEOPLE: 0.0 if crowd.too_few else float((~crowd.trained).sum())}
    for measure, gap in gaps.items():
        metrics |= zip(metric_names(measure), gap or ())
    return metrics
