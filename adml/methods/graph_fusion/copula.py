"""The generator's Gaussian part: each class's marginals, and one correlation matrix of normal scores."""

import math

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from sklearn.isotonic import isotonic_regression

from adml.models.state import State

KNOTS = 24  # quantile tables are kept coarse; a column with no more values than this is discrete
MIN_OBSERVED = 5  # with fewer values in a class, a column's marginal comes from all classes
SWEEPS = 4
SWEEP_ROWS = 1000  # held out in a sweep, which needs the variances only roughly
FOLDS = 4
LARGE = 2**20  # cells: from here on, single precision halves the time of the linear algebra


def fit_marginals(raw: np.ndarray, y: np.ndarray, n_classes: int) -> State:
    """ "scores" and "values", (classes, columns, KNOTS), trace each quantile function."""
    n_columns = raw.shape[1]
    scores, values = np.full((2, n_classes, n_columns, KNOTS), np.nan)
    discrete, whole = np.zeros((2, n_columns), bool)
    for j, column in enumerate(raw.T):
        known = ~np.isnan(column)
        distinct = len(np.unique(column[known]))
        discrete[j] = distinct <= min(KNOTS, max(2, known.sum() // 3))
        whole[j] = not (column[known] % 1).any()
        for k in range(n_classes) if distinct else ():
            in_class = known & (y == k)
            seen = np.sort(column[in_class if in_class.sum() >= MIN_OBSERVED else known])
            if discrete[j]:  # a value is taken up to its score
                legal, counts = np.unique(seen, return_counts=True)
                at = np.minimum(np.arange(KNOTS), len(legal) - 1)
                scores[k, j], values[k, j] = ndtri(counts.cumsum() / len(seen))[at], legal[at]
            else:
                edge = ndtri(
                    1 - 0.75 / max(len(seen), 2)
                )  # just inside the extremes, which are someone's values
                scores[k, j] = np.linspace(-edge, edge, KNOTS)
                values[k, j] = np.interp(ndtr(scores[k, j]) * len(seen) - 0.5, np.arange(len(seen)), seen)
    return {"scores": scores, "values": values, "discrete": discrete, "whole": whole}


def from_scores(z: np.ndarray, y: np.ndarray, marginals: State) -> np.ndarray:
    """Normal scores to legal values, (rows, columns)."""
    raw = np.empty(z.shape)
    for k, (scores, values) in enumerate(zip(marginals["scores"], marginals["values"])):
        in_class = np.ascontiguousarray(z[y == k].T, float)
        for j, discrete in enumerate(marginals["discrete"]):
            in_class[j] = (_stepped if discrete else _interpolated)(in_class[j], scores[j], values[j])
        raw[y == k] = in_class.T
    return np.where(marginals["whole"], raw.round(), raw)


def _stepped(z: np.ndarray, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values.take((z > scores[scores < np.inf, None]).sum(0, dtype=np.uint8))


def _interpolated(z: np.ndarray, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As np.interp, but the scores are evenly spaced, so no search is needed."""
    place = ((z - scores[0]) * ((KNOTS - 1) / (scores[-1] - scores[0]))).clip(0, KNOTS - 1)
    below = np.fmin(place, KNOTS - 2).astype(np.intp)
    return values.take(below) + (place - below) * (values[1:] - values[:-1]).take(below)


def rank_bounds(raw: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranks that each cell may hold, as shares of its class: many for a tie, all for a blank."""
    low, high = np.zeros(raw.shape), np.ones(raw.shape)
    for k in np.unique(y):
        in_class = np.ascontiguousarray(raw[y == k].T)
        lows, highs = np.zeros(in_class.shape), np.ones(in_class.shape)
        for j, column in enumerate(in_class):
            known = np.flatnonzero(~np.isnan(column))
            _, value, counts = np.unique(column[known], return_inverse=True, return_counts=True)
            ends = counts.cumsum()[value].astype(np.float32)
            lows[j, known] = (ends - counts[value].astype(np.float32)) / len(known)
            highs[j, known] = ends / len(known)
        low[y == k], high[y == k] = lows.T, highs.T
    return low, high


def normal_scores(
    low: np.ndarray, high: np.ndarray, train: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, State]:
    """Scores for all rows, and the correlation of the `train` rows.

    Ties and blanks are drawn within their bounds, given the rest of the row (Hoff 2007). Breaking ties
    at random alone would wash out the correlations of discrete items.
    """
    z = _truncated(low, high, rng).astype(np.float32 if low.size > LARGE else float, order="C")
    loose = np.flatnonzero(high - low > 0.03)
    floor, ceiling = ndtri(low.take(loose)), ndtri(high.take(loose))
    for _ in range(SWEEPS if loose.size else 0):
        # The model is a signal in the eigenbasis plus even noise: draw the signal, then the scores.
        fitted = correlation(z[train], rng, SWEEP_ROWS)
        basis, noise = fitted["basis"], max(fitted["rest"], np.median(fitted["variances"]) / 2)
        share = (1 - noise / np.maximum(fitted["variances"], noise)).astype(z.dtype)
        signal = z @ basis * share
        signal += np.sqrt(noise * share) * rng.standard_normal(signal.shape)
        mean, sd = (signal @ basis.T).take(loose), np.sqrt(noise)
        drawn = mean + sd * _truncated(ndtr((floor - mean) / sd), ndtr((ceiling - mean) / sd), rng)
        z.put(loose, drawn.clip(floor, ceiling))
    return z, correlation(z[train], rng)


def correlation(z: np.ndarray, rng: np.random.Generator, enough: int | None = None) -> State:
    """Eigenvectors ("basis"), their "variances", and the variance of all other directions ("rest").

    Sample eigenvalues are too spread out, so each is replaced by the variance that held-out rows have
    along the eigenvector of that rank (Abadir et al. 2014). Unlike linear shrinkage, that leaves a strong
    factor strong. Folds are held out in turn, until that makes `enough` rows.
    """
    n, d = z.shape
    folds = np.array_split(rng.permutation(n), min(FOLDS, n))
    rank = max(1, min(d, n - len(folds[0])))
    folds = folds[: math.ceil((enough or n) / len(folds[-1]))]
    held_out = np.concatenate([z[fold] @ _eigenvectors(np.delete(z, fold, 0), rank) for fold in folds])
    variances = isotonic_regression((held_out**2).mean(0, dtype=float), increasing=False, y_min=1e-4)
    total = (z[np.concatenate(folds)] ** 2).mean(0, dtype=float).sum()
    rest = max((total - variances.sum()) / (d - rank), 1e-4) if rank < d else variances[-1]
    return {"basis": _eigenvectors(z, rank).astype(np.float32), "variances": variances, "rest": float(rest)}


def scaled(z: np.ndarray, fitted: State, power: float) -> np.ndarray:
    """Multiply rows by the correlation matrix to this power: -1/2 whitens, 1/2 colours."""
    basis, rest = fitted["basis"], fitted["rest"] ** power
    return z * rest + (z @ basis * (fitted["variances"] ** power - rest).astype(np.float32)) @ basis.T


def spread(fitted: State) -> np.ndarray:
    """Each column's standard deviation under the fitted matrix: near 1, and a rare flag needs it exact."""
    return np.sqrt(fitted["rest"] + fitted["basis"] ** 2 @ (fitted["variances"] - fitted["rest"]))


def _truncated(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return ndtri((low + (high - low) * rng.random(low.shape)).clip(1e-4, 1 - 1e-4))


def _eigenvectors(z: np.ndarray, rank: int) -> np.ndarray:
    """The leading eigenvectors of z^T z, (columns, rank), through the smaller Gram matrix."""
    tall = len(z) >= z.shape[1]
    gram = torch.from_numpy(z.T @ z if tall else z @ z.T)
    vectors = torch.linalg.eigh(gram).eigenvectors.flip(1)[:, :rank].numpy()
    if tall:
        return vectors
    vectors = z.T @ vectors
    return vectors / np.linalg.norm(vectors, axis=0).clip(1e-9)
