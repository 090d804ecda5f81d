import numpy as np
import pytest

from adml.models.target import Target
from adml.tuning.objective import CalibratedLoss


def test_a_trial_is_scored_on_its_ranking_not_on_its_confidence():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=203)
    logits = (np.eye(2)[y] + rng.normal(size=(203, 2)))[None]
    plain, overconfident, noisier = (
        CalibratedLoss().score(Target.of(y), [(each, y)])
        for each in (logits, 8 * logits + [0, 3], logits + 2 * rng.normal(size=logits.shape))
    )
    assert overconfident.loss == pytest.approx(plain.loss, abs=1e-3)
    assert plain.clearly_beats(noisier)
