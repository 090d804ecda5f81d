"""Whether stated risks come true. `positive` is boolean and `risk` its probability, row by row."""

import numpy as np
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

from adml.evaluation.bootstrap import Interval
from adml.evaluation.metrics import SMALLEST_PROBABILITY

N_BINS = 10
LEAST_LOGIT_SPREAD = 0.1  # below it, only the folds' class frequencies vary, and a slope means nothing


def expected_calibration_error(positive: np.ndarray, risk: np.ndarray) -> float:
    """The gap between risk and outcome in equally wide bins, weighted by their size."""
    bins = (risk * N_BINS).astype(int).clip(0, N_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=positive - risk)).sum() / len(risk))


def _logit(risk: np.ndarray) -> np.ndarray:
    return special.logit(np.asarray(risk, dtype=float).clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))


def _sandwich_interval(
    value: float, design: np.ndarray, positive: np.ndarray, fitted: np.ndarray, person: np.ndarray
) -> Interval:
    """The interval of a logistic fit's last coefficient, with errors clustered by person."""
    bread = np.linalg.pinv(design.T @ (design * (fitted * (1 - fitted))[:, None]))
    influence = np.bincount(person, weights=(positive - fitted) * (design @ bread[-1]))
    margin = float(stats.norm.ppf(0.975) * np.linalg.norm(influence))
    return Interval(value, value - margin, value + margin)


def slope(positive: np.ndarray, risk: np.ndarray, person: np.ndarray) -> Interval | None:
    """The coefficient of the logit of risk: 1 is ideal, less is overconfident.

    None where the risks barely vary or separate the classes, since no finite estimate exists.
    """
    logit = _logit(risk)
    cases, controls = logit[positive], logit[~positive]
    if not len(cases) or not len(controls) or logit.std() < LEAST_LOGIT_SPREAD:
        return None
    if cases.min() >= controls.max() or controls.min() >= cases.max():
        return None
    fit = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-9).fit(logit[:, None], positive)
    design = np.column_stack([np.ones_like(logit), logit])
    fitted = fit.predict_proba(logit[:, None])[:, 1]
    return _sandwich_interval(float(fit.coef_[0, 0]), design, positive, fitted, person)


def intercept(positive: np.ndarray, risk: np.ndarray, person: np.ndarray) -> Interval | None:
    """The intercept with the slope held at 1: 0 is ideal, more means that risks are too low."""
    if positive.all() or not positive.any():
        return None
    logit = _logit(risk)
    shift = optimize.brentq(lambda a: (positive - special.expit(logit + a)).sum(), -50, 50)
    return _sandwich_interval(shift, np.ones((len(logit), 1)), positive, special.expit(logit + shift), person)
