"""Scores of one set of predictions.

Throughout this package, y holds class positions and p is (rows, classes). Class 0 is the reference;
with two classes, class 1 is positive. An undefined value is None, or left out of a dictionary.
"""

import math

import numpy as np

HIGHER_IS_BETTER = {
    "auc": True,
    "accuracy": True,
    "balanced_accuracy": True,
    "sensitivity": True,
    "specificity": True,
    "log_loss": False,
    "brier": False,
}
SMALLEST_PROBABILITY = 1e-7  # about the resolution of fp32 near 1; keeps logarithms finite


def scored_classes(n_classes: int) -> range:
    """The classes that a one-against-rest score averages over."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def risk(p: np.ndarray) -> np.ndarray:
    """The probability of any class but the reference."""
    return 1 - np.asarray(p, dtype=float)[..., 0]


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it. A tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (2 * len(others))


def auc(y: np.ndarray, p: np.ndarray) -> float | None:
    """Area under the ROC curve, macro one-against-rest beyond two classes. None if a class is absent."""
    y, p = np.asarray(y), np.asarray(p)
    if not np.isfinite(p).all():
        raise ValueError("The probabilities are not all finite.")
    if not np.bincount(y, minlength=p.shape[1]).all():
        return None
    return float(np.mean([placements(p[y == k, k], p[y != k, k]).mean() for k in scored_classes(p.shape[1])]))


def confusion(y: np.ndarray, decisions: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts, with the true class in rows and the decided class in columns."""
    cells = np.asarray(y, dtype=int) * n_classes + np.asarray(decisions, dtype=int)
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def _mean_ratio(hits: np.ndarray, totals: np.ndarray) -> float | None:
    return float(np.mean(hits / totals)) if totals.all() else None


def scores(y: np.ndarray, p: np.ndarray, decisions: np.ndarray) -> dict[str, float]:
    """Those keys of HIGHER_IS_BETTER that are defined. Beyond two classes, macro one-against-rest."""
    y, p = np.asarray(y), np.asarray(p, dtype=float)
    if not len(y):
        return {}
    n_classes = p.shape[1]
    scored = list(scored_classes(n_classes))
    counts = confusion(y, decisions, n_classes)
    hits, members = counts.diagonal(), counts.sum(axis=1)
    others, false_alarms = len(y) - members, counts.sum(axis=0) - hits
    values = {
        "auc": auc(y, p),
        "accuracy": hits.sum() / len(y),
        "balanced_accuracy": _mean_ratio(hits, members),
        "sensitivity": _mean_ratio(hits[scored], members[scored]),
        "specificity": _mean_ratio((others - false_alarms)[scored], others[scored]),
        "log_loss": -np.log(p[np.arange(len(y)), y].clip(SMALLEST_PROBABILITY)).mean(),
        "brier": np.square(p - np.eye(n_classes)[y])[:, scored].mean(),
    }
    return {name: float(value) for name, value in values.items() if value is not None}


def threshold_at_specificity(y: np.ndarray, p: np.ndarray, specificity: float) -> float:
    """The most sensitive rule `risk >= threshold` that clears this share of the reference class.

    The threshold lies midway between two observed risks, so that rounding cannot move a subject across it.
    """
    risks = risk(p)
    controls = np.sort(risks[np.asarray(y) == 0])
    if not len(controls) or not 0 <= specificity <= 1:
        raise ValueError("A threshold needs subjects of the reference class and a specificity from 0 to 1.")
    n_cleared = math.ceil(round(specificity * len(controls), 9))
    if not n_cleared:
        return 0.0
    last = controls[n_cleared - 1]
    return float((last + risks[risks > last].min(initial=1 + 1e-6)) / 2)
