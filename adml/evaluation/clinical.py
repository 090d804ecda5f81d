"""What a decision rule would do in a clinic: rates, predictive values and net benefit."""

from collections.abc import Sequence

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from adml.evaluation.bootstrap import Interval


def rate(hit: np.ndarray, person: np.ndarray) -> Interval | None:
    """The share of hits, with a Wilson interval in which all of a person's rows count as one trial."""
    if not len(hit):
        return None
    share = float(np.mean(hit))
    n = len(person) ** 2 / np.square(np.bincount(person)).sum()  # Kish's effective sample size
    low, high = proportion_confint(share * n, n, method="wilson")
    return Interval(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))


def mean_rate(rates: Sequence[Interval | None]) -> Interval | None:
    """The mean of rates in separate groups, with Newcombe's square-and-add interval."""
    if any(each is None for each in rates):
        return None
    values, lows, highs = np.array(rates).T
    mean = float(values.mean())
    below, above = (float(np.linalg.norm(values - ends)) / len(values) for ends in (lows, highs))
    return Interval(mean, mean - below, mean + above)


def predictive_values(
    sensitivity: float, specificity: float, prevalence: float
) -> tuple[float | None, float | None]:
    """PPV and NPV by Bayes' rule. Either is None if the rule never gives that answer."""
    true_positive, true_negative = sensitivity * prevalence, specificity * (1 - prevalence)
    flagged = true_positive + (1 - specificity) * (1 - prevalence)
    cleared = true_negative + (1 - sensitivity) * prevalence
    return true_positive / flagged if flagged else None, true_negative / cleared if cleared else None


def net_benefit(positive: np.ndarray, risk: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Net benefit of treating at risk >= threshold (Vickers and Elkin 2006).

    At a threshold of 1 a false positive has infinite cost, so that any gives minus infinity.
    """
    thresholds = np.asarray(thresholds, dtype=float)
    true, false = (
        side.sum() - np.sort(risk[side]).searchsorted(thresholds) for side in (positive, ~positive)
    )
    harm = np.divide(
        false * thresholds, 1 - thresholds, out=np.where(false, np.inf, 0.0), where=thresholds < 1
    )
    return (true - harm) / len(risk)
