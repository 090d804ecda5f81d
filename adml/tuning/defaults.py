"""Each method's search space, in the format that pipeline files use."""

from typing import Any


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


def _even(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high}


_TRAINING = {"dropout": _even(0, 0.6), "lr": _log(3e-4, 1e-2), "weight_decay": _log(1e-3, 1)}
_DENSE = {"network": {"width": [32, 64, 128, 256], "depth": _even(1, 3), **_TRAINING}}

SPACES: dict[str, dict[str, Any]] = {
    "graph_fusion": {
        "generator": {
            "width": [64, 128, 256],
            "depth": _even(1, 3),
            "schedule": ["cosine", "linear"],
            "timesteps": [100, 200, 1000],
            "sampling_steps": [10, 20, 40],
            "lr": _log(5e-4, 5e-3),
        },
        "encoder": {
            "samples": [2000, 4000, 6000],
            "width": [16, 32, 48],
            "heads": [1, 2, 4],
            "layers": _even(1, 2),
            "dropout": [0.0, 0.1, 0.2],
            "lr": _log(2e-3, 2e-2),
        },
        "head": {"widths": [[], [32], [64], [128], [128, 64]], **_TRAINING},
    },
    "early_fusion": _DENSE,
    "late_fusion": _DENSE,
    "resnet": _DENSE,
    # The linear learners choose their own C on each inner split.
    "logistic": {"learner": {"l1_ratio": _even(0, 1)}},
    "svm": {"learner": {"gamma": _log(0.02, 4)}},
    "boosting": {
        "learner": {
            "lr": _log(0.02, 0.2),
            "depth": _even(1, 6),
            "leaf_size": _log(3, 40),
            "feature_share": _log(0.05, 1),
        }
    },
    "extra_trees": {
        "learner": {"depth": _even(4, 20), "leaf_size": _log(1, 10), "feature_share": _log(0.05, 1)}
    },
}
