"""Whether a classifier's outputs show who it was fitted on (Yeom et al. 2018)."""

from collections.abc import Callable

import numpy as np

from adml.evaluation.privacy.gaps import Side, as_metrics, auc_gap, crowd_of

MAX_PEOPLE = 100  # of each side; every model scores them in every fold


def audit_classifier(
    train: Side, held_out: Side, probabilities: Callable[[np.ndarray], np.ndarray], *, seed: int = 0
) -> dict[str, float]:
    """One fold's metrics: the AUC of telling the sides apart by the loss of each person's true class."""
    crowd = crowd_of(train, held_out, MAX_PEOPLE, np.random.default_rng(seed))
    if crowd.too_few:
        return as_metrics(crowd, {})
    of_truth = probabilities(crowd.x)[np.arange(len(crowd.y)), crowd.y]
    return as_metrics(crowd, {"membership_auc": auc_gap(of_truth, crowd)})
