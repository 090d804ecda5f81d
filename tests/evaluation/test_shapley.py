from itertools import permutations

import numpy as np
import pytest

from adml.evaluation import shapley


@pytest.mark.parametrize("seed", range(5))
def test_one_pair_of_orders_gives_the_exact_values_of_a_score_with_pairwise_interactions(seed, monkeypatch):
    monkeypatch.setattr(shapley, "MAX_PAIRS", 1)
    monkeypatch.setattr(shapley, "MAX_CELLS", 20)
    rng, part_of = np.random.default_rng(seed), np.array([0, 1, 1, 2, 3, 4])
    (x, reference, w), W = rng.normal(size=(3, 6)), rng.normal(size=(6, 6))
    x[3] = reference[3]

    def score(X):
        return X @ w + np.einsum("ni,ij,nj->n", X, W, X)

    exact = np.zeros(5)
    for order in permutations(range(5)):
        path = score(np.array([np.where(np.isin(part_of, order[:k]), x, reference) for k in range(6)]))
        exact[list(order)] += np.diff(path) / 120
    baseline, shares = shapley.contributions(score, x, reference, part_of)
    np.testing.assert_allclose([baseline, *shares], [*score(reference[None]), *exact], atol=1e-9)
