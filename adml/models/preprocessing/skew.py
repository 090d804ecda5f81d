"""Skewed columns, such as concentrations, are made symmetric by Yeo and Johnson's (2000) transformation."""

from typing import TypedDict

import numpy as np
from scipy.special import boxcox1p, ndtri

from adml.models.preprocessing import column_stats

POWERS = np.array([1, -2, -1, -0.5, 0, 0.5, 1.5, 2, 2.5, 3, 4])  # the first changes nothing
QUANTILES = 100  # at most, by which a power is judged
LEAST_GAIN, BY_CHANCE = 0.01, 2.0  # in squared correlation with normal quantiles; the second over the count


class Skew(TypedDict):
    """Each entry has a value for each skewed feature."""

    features: np.ndarray
    middle: np.ndarray
    scale: np.ndarray
    power: np.ndarray


def symmetric() -> Skew:
    """For a matrix that is left as it is."""
    return {"features": np.zeros(0, int), "middle": np.zeros(0), "scale": np.zeros(0), "power": np.zeros(0)}


def fit(wide: np.ndarray, middles: np.ndarray) -> Skew:
    """For each column, the power that brings it nearest to a normal one, if that gains more than chance."""
    shares = (np.arange(size := min(len(wide), QUANTILES)) + 0.5) / size
    values, normal = column_stats.quantiles(wide, shares) - middles[:, None], ndtri(shares)
    scale = 1.25 * column_stats.moments(np.abs(wide - middles))[0]  # a normal column's standard deviation
    features = np.flatnonzero((np.diff(values) > 0).sum(1) > 1)
    z = values[features] / scale[features, None]

    def straightness(power: float) -> np.ndarray:
        bent = _yeo_johnson(z, power)
        return (bent @ normal / size) ** 2 / (bent.var(1) * normal.var())

    by_power = np.array(list(map(straightness, POWERS)))
    count = (~np.isnan(wide)).sum(0)[features]
    helps = by_power.max(0) - by_power[0] > np.maximum(LEAST_GAIN, BY_CHANCE / count)
    features, power = features[helps], POWERS[by_power.argmax(0)][helps]
    return {"features": features, "middle": middles[features], "scale": scale[features], "power": power}


def unskewed(wide: np.ndarray, skew: Skew) -> np.ndarray:
    """(rows, features), changed in place. Each column keeps its order and its middle."""
    z = (wide[:, skew["features"]] - skew["middle"]) / skew["scale"]
    wide[:, skew["features"]] = skew["middle"] + skew["scale"] * _yeo_johnson(z, skew["power"])
    return wide


def _yeo_johnson(z: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    return np.copysign(boxcox1p(np.abs(z), np.where(z < 0, 2 - power, power)), z)
