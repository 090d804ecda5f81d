import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from adml.evaluation.importance import permutation_effects, summarise


def test_a_planted_feature_ranks_first_and_noise_does_not_help():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = rng.normal(size=(600, 12))
    x[:, 7] += 2 * y
    x[rng.random(x.shape) < 0.1] = np.nan
    model = HistGradientBoostingClassifier(max_iter=20).fit(x[:300], y[:300])
    found = summarise(
        permutation_effects(model.predict_proba, x[300:], y[300:], [[k] for k in range(12)], 200)
    )
    planted = found.pop(7)
    assert planted.n == 200
    assert planted.shift.low > max(other.shift.high for other in found)
    assert planted.loss.low > max(other.loss.high for other in found)


def test_a_part_moves_as_one_and_unchanged_rows_are_not_scored():
    scored = []

    def model(rows):
        scored.append(len(rows))
        p = 0.5 + (rows[:, 0] - rows[:, 1]) / 100
        return np.column_stack([1 - p, p])

    x = np.column_stack([np.arange(10.0), np.arange(10.0), np.full(10, np.nan)])
    effects = permutation_effects(model, x, np.arange(10) % 2, [[0], [0, 1], [2]], 50)
    assert (effects[0, :, 0] > 0).all()
    assert not effects[1:].any()
    assert sum(scored) == 30
