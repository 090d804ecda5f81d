"""Statistics of each column of a matrix with blanks. A column of blanks alone gets NaN.

numpy's and pandas' own loop over columns, which takes seconds on a large table.
"""

import numpy as np


def moments(matrix: np.ndarray) -> np.ndarray:
    """Means and standard deviations, (2, columns)."""
    known = ~np.isnan(matrix)
    count, values = known.sum(0), np.where(known, matrix, 0)
    with np.errstate(invalid="ignore"):
        mean = values.sum(0) / count
        values -= mean
        values *= known
        return np.stack([mean, np.sqrt(np.einsum("ij,ij->j", values, values) / count)])


def medians(matrix: np.ndarray) -> np.ndarray:
    ordered, last = _sorted(matrix)
    return (_at(ordered, last // 2) + _at(ordered, (last + 1) // 2)) / 2


def quantiles(matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The known values at these shares of each column, (columns, shares)."""
    ordered, last = _sorted(matrix)
    return np.take_along_axis(ordered, ((last[:, None] + 1) * shares).astype(int), 1)


def winsorised(matrix: np.ndarray) -> np.ndarray:
    """Pull in wild values, so that they cannot distort a mean or a spread."""
    ordered, last = _sorted(matrix)
    low, high = _at(ordered, np.ceil(0.05 * last)), _at(ordered, np.floor(0.95 * last))
    scale, flat = high - low, high <= low
    # Where nearly all values are equal, the smallest step away from them sets the scale.
    gaps = np.abs(ordered[flat] - low[flat, None])
    scale[flat] = np.nan_to_num(gaps.min(1, initial=np.inf, where=gaps > 0), posinf=0)
    return np.clip(matrix, low - 3 * scale, high + 3 * scale)


def _sorted(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column in order with its blanks last, (columns, rows), and where its last value is."""
    ordered = matrix.T.copy()
    ordered.sort()
    return ordered, (~np.isnan(ordered)).sum(1) - 1


def _at(ordered: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return ordered[np.arange(len(ordered)), positions.astype(int)]
