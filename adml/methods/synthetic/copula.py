"""The generator's Gaussian part: one correlation matrix of the columns' normal scores."""

import math

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from sklearn.isotonic import isotonic_regression

from adml.data.building.crowds import CROWD
from adml.models.state import State

SWEEPS = 4
SWEEP_ROWS = 1000  # held out in a sweep, which needs the variances only roughly
FOLDS = 4
FEWEST_TO_EVEN = 10  # rows of a class: the ranks of fewer would weaken the correlations
LARGE = 2**20  # cells: from here on, single precision halves the time of the linear algebra


def rank_bounds(raw: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranks that each cell may hold, as shares of its class: many for a tie, all for a blank."""
    low, high = np.zeros(raw.shape), np.ones(raw.shape)
    for k in np.unique(y):
        in_class = np.ascontiguousarray(raw[y == k].T)
        known, bounds = ~np.isnan(in_class), np.empty((2, *in_class.shape))
        order = np.where(known, in_class, np.inf).argsort(1)
        ordered, places = np.take_along_axis(in_class, order, 1), np.arange(in_class.shape[1])
        is_first = np.diff(ordered, prepend=np.nan) != 0
        starts = np.maximum.accumulate(is_first * places, 1)
        ends = np.minimum.accumulate(np.where(np.roll(is_first, -1, 1), places + 1, len(places))[:, ::-1], 1)
        for bound, ranks in zip(bounds, (starts, ends[:, ::-1])):
            np.put_along_axis(bound, order, ranks / known.sum(1, keepdims=True).clip(1), 1)
        low[y == k], high[y == k] = np.where(known, bounds[0], 0).T, np.where(known, bounds[1], 1).T
    return low, high


class Scores:
    """Normal scores `z` of cells whose ranks lie between `low` and `high`.

    Ties and blanks are drawn within their bounds, given the rest of the row (Hoff 2007). Breaking ties
    at random alone would wash out the correlations of discrete items.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> None:
        self.z = _truncated(low, high, rng).astype(np.float32 if low.size > LARGE else float, order="C")
        self.loose, self.rng = np.flatnonzero(high - low > 0.03), rng
        self.floor, self.ceiling = ndtri(low.take(self.loose)), ndtri(high.take(self.loose))

    def fit(self) -> State:
        """Their correlation."""
        for _ in range(SWEEPS if self.loose.size else 0):
            self.redraw(correlation(self.z, self.rng, SWEEP_ROWS))
        return correlation(self.z, self.rng)

    def redraw(self, fitted: State) -> np.ndarray:
        """The model is a signal in the eigenbasis plus even noise: draw the signal, then the scores."""
        basis, noise = fitted["basis"], fitted["rest"]
        if basis.shape[0] == basis.shape[1]:
            noise = max(noise, np.median(fitted["variances"]) / 2)
        share = (1 - noise / np.maximum(fitted["variances"], noise)).astype(self.z.dtype)
        signal = self.z @ basis * share
        signal += np.sqrt(noise * share) * self.rng.standard_normal(signal.shape)
        mean, sd = (signal @ basis.T).take(self.loose), np.sqrt(noise)
        drawn = mean + sd * _truncated(
            ndtr((self.floor - mean) / sd), ndtr((self.ceiling - mean) / sd), self.rng
        )
        self.z.put(self.loose, drawn.clip(self.floor, self.ceiling))
        return self.z.copy()


def independent(n_columns: int) -> State:
    """What `correlation` would give for columns that are unrelated."""
    return {"basis": np.zeros((n_columns, 0), np.float32), "variances": np.zeros(0), "rest": 1.0}


def correlation(z: np.ndarray, rng: np.random.Generator, enough: int | None = None) -> State:
    """Eigenvectors ("basis"), their "variances", and the variance of all other directions ("rest").

    Sample eigenvalues are too spread out, so each is replaced by the variance that held-out rows have
    along the eigenvector of that rank (Abadir et al. 2014). Unlike linear shrinkage, that leaves a strong
    factor strong. Folds are held out in turn, until that makes `enough` rows.
    """
    n, d = z.shape
    folds = np.array_split(rng.permutation(n), min(FOLDS, n))
    # All the eigenvectors of a wide table would span its rows, and so tell who was among them.
    rank = d if 2 * d <= n else max(1, min(d, n // CROWD))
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


def whitened_apart(z: np.ndarray, fitted: State, rng: np.random.Generator) -> np.ndarray:
    """The training rows, (draws, rows, columns), each whitened along eigenvectors of the other rows.

    Along their own, they would look more regular than new rows do.
    """
    white, rank = np.empty(z.shape, np.float32), len(fitted["variances"])
    for fold in np.array_split(rng.permutation(z.shape[1]), min(FOLDS, z.shape[1])):
        basis = _eigenvectors(np.delete(z[0], fold, 0), rank) if rank else fitted["basis"]
        white[:, fold] = scaled(z[:, fold], fitted | {"basis": basis}, -0.5)
    return white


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


def evened(z: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Scores with the same ranks, spread evenly over each class's quantiles (Iman and Conover 1982).

    The fitted marginals already carry the cohort's sampling noise, and independent draws would double it.
    """
    even = z.copy()
    for k in np.flatnonzero(np.bincount(y) >= FEWEST_TO_EVEN):
        columns = np.ascontiguousarray(z[y == k].T)
        shares = (np.arange(columns.shape[1]) + rng.random(columns.shape)) / columns.shape[1]
        np.put_along_axis(columns, columns.argsort(1), ndtri(shares), 1)
        even[y == k] = columns.T
    return even
