"""A rough Gaussian picture of the classes, which can be asked about any set of known features.

Each class has its own mean, and all share a covariance of a few factors plus independent noise.
"""

from typing import NamedTuple, TypedDict

import numpy as np
from sklearn.utils.extmath import randomized_svd

from adml.data.building.crowds import CROWD, headcount

FACTORS = 8
MAX_ROWS = 3000
LEAST_NOISE = 0.1  # of a feature's variance, so that no two near twins can be played off against each other


class Sketch(TypedDict):
    centre: np.ndarray  # (features,)
    means: np.ndarray  # (classes, features), from the centre
    loadings: np.ndarray  # (features, factors)
    precision: np.ndarray  # (features,) of the noise; 0 for a constant
    shares: np.ndarray  # (classes,)
    unlearned: float  # the variance of log-odds that the doubt about the means leaves


class Discriminant(NamedTuple):
    logits: np.ndarray  # (rows, classes), without the classes' shares
    information: np.ndarray  # (rows,): the mean squared distance of the classes from the centre


def fit(X: np.ndarray, known: np.ndarray, y: np.ndarray, people: np.ndarray, n_classes: int) -> Sketch:
    """X, known: (rows, features)."""
    member = np.eye(n_classes)[y]
    counts, shares = member.T @ known, member.mean(0)
    totals = member.T @ (X * known)
    centre = totals.sum(0) / counts.sum(0).clip(1)
    means = (totals - counts * centre) / counts.clip(1)
    step = 1 + len(X) // MAX_ROWS
    within, seen = (X[::step] - centre - means[y[::step]]) * known[::step], known[::step].sum(0).clip(1)
    variance = np.square(within).sum(0) / seen
    usable = (variance > 0) & (counts > 0).all(0)
    variance = np.maximum(variance, 0.05)

    scaled = within / np.sqrt(variance * seen)
    _, lengths, directions = randomized_svd(scaled, min(FACTORS, *scaled.shape), n_iter=2, random_state=0)
    # Only what stands out from the eigenvalues of pure noise is a factor.
    edge = (1 - min(np.square(lengths[:1]).sum() / X.shape[1], 0.5)) * (1 + X.shape[1] / len(scaled))
    loadings = directions.T * np.sqrt(np.maximum(np.square(lengths) - edge, 0))
    noise = variance * np.maximum(1 - np.square(loadings).sum(1), LEAST_NOISE)

    kept, doubt = _shrinkage((counts * np.square(means)).sum(0)[usable] / variance[usable], n_classes - 1)
    means[:, usable] *= kept
    unlearned = (doubt / (counts.sum(0)[usable] * shares.prod() ** (2 / n_classes))).sum()
    of_a_crowd = np.array([headcount(known[y == k], people[y == k]) for k in range(n_classes)]) >= CROWD
    return {
        "centre": centre,
        "means": means * usable * of_a_crowd,  # the mean of fewer would be nearly someone's value
        "loadings": loadings * np.sqrt(variance)[:, None],
        "precision": usable / noise,
        "shares": shares,
        "unlearned": float(unlearned),
    }


def _shrinkage(chi2: np.ndarray, freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes: the share of each feature's difference to keep, and the variance of what is true.

    The true differences are a mixture of normal ones of several sizes, in units of their standard error.
    """
    sizes = np.r_[0, 4.0 ** np.arange(-1, 6)]
    log_likelihood = -(chi2[:, None] / (1 + sizes) + freedom * np.log1p(sizes)) / 2
    likelihood = np.exp(log_likelihood - log_likelihood.max(1, keepdims=True, initial=-np.inf))
    mixture, posterior = np.ones(len(sizes)), likelihood
    for _ in range(20):
        posterior = likelihood * mixture
        posterior /= posterior.sum(1, keepdims=True)
        mixture = posterior.sum(0) + 0.1
    share = sizes / (1 + sizes)
    kept = posterior @ share
    return kept, kept + chi2 / freedom * (posterior @ np.square(share) - np.square(kept))


def read(sketch: Sketch, X: np.ndarray, known: np.ndarray) -> Discriminant:
    """Linear discriminant analysis on each row's known features, by Woodbury's identity."""
    loadings, means, weight = sketch["loadings"], sketch["means"], known * sketch["precision"]
    (n_features, rank), x = loadings.shape, (X - sketch["centre"]) * weight

    def summed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Each row's weighted a^T b."""
        return (weight @ (a[:, :, None] * b[:, None]).reshape(n_features, -1)).reshape(len(X), a.shape[1], -1)

    overlap = summed(loadings, means.T)  # (rows, factors, classes)
    explained = np.linalg.solve(np.eye(rank) + summed(loadings, loadings), overlap)
    distances = weight @ np.square(means).T - (overlap * explained).sum(1)
    products = x @ means.T - np.einsum("nf,nfc->nc", x @ loadings, explained)
    return Discriminant(products - distances / 2, distances @ sketch["shares"])
