"""Which settings a study has shown to matter. Most of a short study's apparent effects are chance."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution
from scipy.stats import rankdata

from adml.tuning.space import Dimension, Space

RISK = 0.05  # that a study names any setting by chance
SHUFFLES = 5000


def importances(space: Space, tried: Sequence[tuple[Mapping[str, Any], float]]) -> dict[str, float]:
    """For settings and their losses: the share of the variance in the losses' ranks that a setting explains.

    Only a share that a permutation test tells from chance is given. Trials that inherited a group's
    settings say nothing new about them, so each draw of a group counts once.
    """
    shares, rng = dict[str, float](), np.random.default_rng(0)
    for keys in space.groups().values():
        draws = {repr([trial[0].get(key) for key in keys]): trial for trial in reversed(tried)}.values()
        for key in keys:
            dimension = space.dimensions[key]
            drawn = [(dimension.parameter(settings.get(key)), loss) for settings, loss in draws]
            if len(inside := [pair for pair in drawn if pair[0] is not None]) > 3:
                values, losses = zip(*inside)
                share, p = _explained(dimension, values, losses, rng)
                shares |= {key: share} if p < RISK / len(space.dimensions) else {}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _explained(
    dimension: Dimension, values: Sequence[Any], losses: Sequence[float], rng: np.random.Generator
) -> tuple[float, float]:
    """By a mean for each choice, or a parabola in a number's rank: the share, and its p-value."""
    if isinstance(dimension.distribution, CategoricalDistribution):
        terms = (np.array(values)[:, None] == np.unique(values)).astype(float)
    else:
        terms = np.vander(rankdata(values), 3)
    ranks = rankdata(losses) - (len(losses) + 1) / 2
    orders = np.vstack([ranks, rng.permuted(np.tile(ranks, (SHUFFLES, 1)), axis=1)])
    shares = np.square(orders @ terms @ np.linalg.pinv(terms)).sum(1) / max(ranks @ ranks, 1e-9)
    return float(shares[0]), float(np.mean(shares >= shares[0] - 1e-9))
