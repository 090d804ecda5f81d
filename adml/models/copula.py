"""The generator's Gaussian part: each class's marginals, and one correlation matrix of normal scores."""

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from sklearn.isotonic import isotonic_regression

from adml.models.state import State

KNOTS = 24  # quantile tables are kept coarse; a column with no more values than this is discrete
MIN_OBSERVED = 5  # with fewer values in a class, a column's marginal comes from all classes
SWEEPS = 4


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
            own = known & (y == k)
            seen = np.sort(column[own if own.sum() >= MIN_OBSERVED else known])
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
        own = np.ascontiguousarray(z[y == k].T, float)
        for j, discrete in enumerate(marginals["discrete"]):
            own[j] = (
                values[j, scores[j].searchsorted(own[j])]
                if discrete
                else np.interp(own[j], scores[j], values[j])
            )
        raw[y == k] = own.T
    return np.where(marginals["whole"], raw.round(), raw)


def rank_bounds(raw: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranks that each cell may hold, as shares of its class: many for a tie, all for a blank."""
    low, high = np.zeros(raw.shape), np.ones(raw.shape)
    for k in np.unique(y):
        own = torch.from_numpy(np.ascontiguousarray(raw[y == k].T))
        blank, filled = own.isnan(), own.nan_to_num(np.inf)
        ordered, count = filled.sort().values, (~blank).sum(1, keepdim=True)
        low[y == k] = (torch.searchsorted(ordered, filled) / count).masked_fill(blank, 0).T
        high[y == k] = (torch.searchsorted(ordered, filled, right=True) / count).masked_fill(blank, 1).T
    return low, high


def normal_scores(
    low: np.ndarray, high: np.ndarray, train: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, State]:
    """Scores for all rows, and the correlation of the `train` rows.

    Ties and blanks are drawn within their bounds, given the rest of the row (Hoff 2007). Breaking ties
    at random alone would wash out the correlations of discrete items.
    """
    z = _truncated(low, high, rng)
    loose = high - low > 0.03
    floor, ceiling = ndtri(low[loose]), ndtri(high[loose])
    for _ in range(SWEEPS if loose.any() else 0):
        # The model is a signal in the eigenbasis plus even noise: draw the signal, then the scores.
        fitted = correlation(z[train], rng)
        basis, noise = fitted["basis"], max(fitted["rest"], np.median(fitted["variances"]) / 2)
        share = 1 - noise / np.maximum(fitted["variances"], noise)
        signal = z @ basis * share + np.sqrt(noise * share) * rng.standard_normal((len(z), len(share)))
        mean, sd = (signal @ basis.T)[loose], np.sqrt(noise)
        z[loose] = (mean + sd * _truncated(ndtr((floor - mean) / sd), ndtr((ceiling - mean) / sd), rng)).clip(
            floor, ceiling
        )
    return z, correlation(z[train], rng)


def correlation(z: np.ndarray, rng: np.random.Generator, n_folds: int = 4) -> State:
    """Eigenvectors ("basis"), their "variances", and the variance of all other directions ("rest").

    Sample eigenvalues are too spread out, so each is replaced by the variance that held-out rows have
    along the eigenvector of that rank (Abadir et al. 2014). Unlike linear shrinkage, that leaves a strong
    factor strong.
    """
    n, d = z.shape
    folds = np.array_split(rng.permutation(n), min(n_folds, n))
    rank = max(1, min(d, n - len(folds[0])))
    held_out = np.concatenate([z[fold] @ _eigenvectors(np.delete(z, fold, 0), rank) for fold in folds])
    variances = isotonic_regression((held_out**2).mean(0), increasing=False, y_min=1e-4)
    rest = max(((z**2).mean(0).sum() - variances.sum()) / (d - rank), 1e-4) if rank < d else variances[-1]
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
    x = torch.from_numpy(z)
    if len(x) >= x.shape[1]:
        return torch.linalg.eigh(x.T @ x).eigenvectors.flip(1)[:, :rank].numpy()
    vectors = x.T @ torch.linalg.eigh(x @ x.T).eigenvectors.flip(1)[:, :rank]
    return (vectors / vectors.norm(dim=0).clamp(min=1e-9)).numpy()
