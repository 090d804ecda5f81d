"""Each method's search space, in the format that pipeline files use."""

from typing import Any


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


def _even(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high}


_TRAINING = {"dropout": _even(0, 0.6), "lr": _log(3e-4, 1e-2), "weight_decay": _log(1e-3, 1)}
_DENSE = {"network": {"width": [32, 64, 128, 256], "depth": _even(1, 3), **_TRAINING}}
_SUBJECT_GRAPH = {
    "degree": _log(3, 40),
    "width": [16, 32, 64],
    "dropout": _even(0, 0.6),
    "lr": _log(3e-3, 5e-2),
}
_POPULATION = {"network": {**_SUBJECT_GRAPH, "input_dropout": _even(0, 0.6), "weight_decay": _log(1e-3, 5)}}
_FEATURE_GRAPH = {
    "network": {"width": [8, 16, 32], "depth": _even(1, 2), **_TRAINING, "lr": _log(1e-3, 3e-2)}
}
_MAPS = {"dimensions": _log(4, 64), "time": _even(1, 4)}
_SVM = {"learner": {"gamma": _log(0.02, 4)}}

SPACES: dict[str, dict[str, Any]] = {
    "graph_fusion": {
        "generator": {
            "width": [32, 64, 128, 256],
            "depth": _even(1, 3),
            "schedule": ["cosine", "linear"],
            "timesteps": [100, 200, 1000],
            "sampling_steps": [10, 20, 40],
            "lr": _log(1e-3, 1e-2),
        },
        "encoder": {
            "samples": [4000, 8000, 12000],
            "width": [16, 32, 48],
            "heads": [1, 2, 4],
            "layers": _even(1, 2),
            "dropout": [0.0, 0.1, 0.2],
            "lr": _log(2e-3, 2e-2),
        },
        "head": {"widths": [[], [32], [64], [128], [128, 64]], **_TRAINING, "lr": _log(1e-4, 1e-2)},
    },
    "mffgcn": {
        "maps": {
            "neighbours": [[5, 20], [10, 50], [20, 80], [40, 120], [10, 30, 90]],
            **_MAPS,
            "relevance": _even(0, 2),
        },
        "network": {**_SUBJECT_GRAPH, "penalty": _log(0.1, 10)},
    },
    "dm_gcn": {"maps": {"neighbours": [[10], [20], [50], [100]], **_MAPS}, **_POPULATION},
    "gcn": _POPULATION,
    "gat": _POPULATION,
    "dirgnn": _POPULATION,
    "magnet": _FEATURE_GRAPH,
    "graph_unet": _FEATURE_GRAPH,
    "sagpool": _FEATURE_GRAPH,
    "early_fusion": _DENSE,
    "late_fusion": _DENSE,
    "resnet": _DENSE,
    # These learners weigh their own values of C on each inner split.
    "logistic": {"learner": {"l1_ratio": _even(0, 1)}},
    "svm": _SVM,
    "weighted_svm": _SVM,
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
