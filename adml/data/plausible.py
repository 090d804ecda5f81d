"""How far from zero a column's values can plausibly lie. A fit learns this from its training rows."""

import numpy as np

FACTOR = 10_000  # times the distance from the median that nine in ten of the different values stay within
LARGEST = 1e30  # of any value

_MOST_ROWS = 2000  # are plenty for so wide a limit
_FEWEST_VALUES = 10


def reach(matrix: np.ndarray) -> np.ndarray:
    """The largest plausible size for each column of (rows, columns), rounded so as to be nobody's value.

    Each different value counts once, which keeps mostly-zero columns sane.
    """
    ordered = np.sort(matrix[:: 1 + len(matrix) // _MOST_ROWS].T, axis=1)  # (columns, rows), blanks last
    count, columns = (~np.isnan(ordered)).sum(1), np.arange(len(ordered))
    middle = (ordered[columns, (count - 1) // 2] + ordered[columns, count // 2]) / 2
    distance = np.abs(ordered - middle[:, None])
    distance = np.sort(np.where(distance > 1e-9 * np.abs(ordered), distance, np.nan), axis=1)
    rank = (np.diff(distance, axis=1, prepend=0) > 0).cumsum(1)  # among the different distances, from 1
    usual = distance[columns, (rank > (0.9 * (rank[:, -1:] - 1)).astype(int)).argmax(1)]
    limit = np.where(count < _FEWEST_VALUES, LARGEST, np.fmin(np.abs(middle) + FACTOR * usual, LARGEST))
    return np.array([float(f"{each:.2g}") for each in limit])
