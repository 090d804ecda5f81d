"""How far synthetic rows lie from real ones."""

from collections.abc import Sequence

import numpy as np

NAMES = ("mmd", "frechet", "energy", "ks")
MAX_ROWS = 2000  # per sample; memory is quadratic
MAX_CLASS_ROWS = 128  # per sample in class_distances, which runs in every fold
MIN_CLASS_ROWS = 3
SHRINK_BELOW = 10  # rows per column


def at_most(rows: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """A random `n` of the rows, in their order; all of them if there are no more."""
    return rows if len(rows) <= n else rows[np.sort(rng.choice(len(rows), n, replace=False))]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances, (len(a), len(b))."""
    centre = a.mean(axis=0)
    a, b = a - centre, b - centre
    lengths = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1)
    squared = lengths - 2 * a @ b.T
    # Equal rows leave rounding error, which a square root would magnify.
    return np.where(squared > 1e-13 * lengths, squared, 0.0)


def standardised(train: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """All the matrices in units of the training columns' standard deviations."""
    # Through fp32, so that a discrete value stays tied between an fp32 sample and fp64 data.
    matrices = [np.asarray(rows, dtype=np.float32).astype(float) for rows in (train, *others)]
    mean, spread = matrices[0].mean(axis=0), matrices[0].std(axis=0)
    spread[spread < 1e-12] = 1
    return [(rows - mean) / spread for rows in matrices]


def mmd(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray, bandwidth: float) -> float:
    """Unbiased squared MMD under exp(-d^2 / 2 bandwidth^2), from squared distances. May be negative."""
    k_xx, k_yy, k_xy = (np.exp(-block / (2 * bandwidth**2)) for block in (xx, yy, xy))
    within = sum((k.sum() - len(k)) / (len(k) * (len(k) - 1)) for k in (k_xx, k_yy))
    return float(within - 2 * k_xy.mean())


def energy(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray) -> float:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'|, from squared distances."""
    return float(2 * np.sqrt(xy).mean() - np.sqrt(xx).mean() - np.sqrt(yy).mean())


def _covariance(rows: np.ndarray, n_columns: int) -> tuple[np.ndarray, float]:
    """Ledoit-Wolf covariance of centred rows within their span, and its variance outside that span.

    scikit-learn's works on all the columns, in a time that grows with their square.
    """
    n = len(rows)
    sample = rows.T @ rows / n
    level = np.trace(sample) / n_columns
    size = np.square(sample).sum()
    signal = size - n_columns * level**2
    noise = (np.square(np.square(rows).sum(axis=1)).mean() - size) / n
    shrinkage = np.clip(noise / signal, 0, 1) if signal > 0 and n < SHRINK_BELOW * n_columns else 0.0
    ridge = max(shrinkage, 1e-10) * level + 1e-30  # never singular
    return (1 - shrinkage) * sample + ridge * np.eye(len(sample)), ridge


def frechet(x: np.ndarray, y: np.ndarray) -> float:
    """Squared Frechet distance between Gaussians fitted to the two samples."""
    n_columns = x.shape[1]
    shift = np.square(x.mean(axis=0) - y.mean(axis=0)).sum()
    rows = np.vstack([x - x.mean(axis=0), y - y.mean(axis=0)])
    if len(rows) < n_columns:
        rows = np.transpose(np.linalg.qr(rows.T, mode="r"))  # coordinates in the rows' span: (rows, rows)
    a, ridge_a = _covariance(rows[: len(x)], n_columns)
    b, ridge_b = _covariance(rows[len(x) :], n_columns)
    root = np.linalg.cholesky(a)
    cross = np.sqrt(np.linalg.eigvalsh(root.T @ b @ root).clip(0)).sum()
    outside = (n_columns - len(a)) * (np.sqrt(ridge_a) - np.sqrt(ridge_b)) ** 2
    return float(max(shift + np.trace(a) + np.trace(b) - 2 * cross + outside, 0))


def ks(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The two-sample Kolmogorov-Smirnov statistic of every column."""
    pooled = np.vstack([x, y]).T  # (columns, rows)
    order = pooled.argsort(axis=1)
    gaps = np.where(order < len(x), len(y), -len(x)).cumsum(axis=1)[:, :-1]
    ends_a_tie = np.diff(np.take_along_axis(pooled, order, axis=1), axis=1) > 0
    return np.abs(gaps * ends_a_tie).max(axis=1) / (len(x) * len(y))


def distances(real: np.ndarray, synthetic: np.ndarray, *, seed: int = 0) -> dict[str, float]:
    """The distances in NAMES, in the columns' units. The kernel is as wide as the median real distance."""
    rng = np.random.default_rng(seed)
    x, y = (at_most(np.asarray(rows, dtype=float), MAX_ROWS, rng) for rows in (real, synthetic))
    if min(len(x), len(y)) < 2 or not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("Distances need two samples of at least two rows, with finite values only.")
    xx, yy, xy = squared_distances(x, x), squared_distances(y, y), squared_distances(x, y)
    bandwidth = float(np.sqrt(np.median(xx[xx > 0]))) if xx.any() else 1.0
    return {
        "mmd": mmd(xx, yy, xy, bandwidth),
        "frechet": frechet(x, y),
        "energy": energy(xx, yy, xy),
        "ks": float(ks(x, y).mean()),
    }


def class_distances(
    held_out: np.ndarray,
    y_held_out: np.ndarray,
    synthetic: np.ndarray,
    y_synthetic: np.ndarray,
    train: np.ndarray,
    y_train: np.ndarray,
    classes: Sequence[object],
) -> dict[str, float]:
    """Held-out against synthetic rows ("mmd/<class>") and as many training rows ("mmd_floor/<class>").

    Columns are standardised on the training rows. A class with too few rows is left out.
    """
    train, held_out, synthetic = standardised(train, held_out, synthetic)
    rng = np.random.default_rng(0)
    by_name: dict[str, float] = {}
    for k, name in enumerate(classes):
        real = at_most(held_out[np.asarray(y_held_out) == k], MAX_CLASS_ROWS, rng)
        rivals = {"": synthetic[np.asarray(y_synthetic) == k], "_floor": train[np.asarray(y_train) == k]}
        n = min(MAX_CLASS_ROWS, *map(len, rivals.values()))
        if min(n, len(real)) < MIN_CLASS_ROWS:
            continue
        for suffix, rows in rivals.items():
            measured = distances(real, at_most(rows, n, rng))
            by_name |= {f"{key}{suffix}/{name}": value for key, value in measured.items()}
    return by_name
