"""Squared distances to fixed points, a block at a time, so that memory stays linear."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

BLOCK = 2**21  # distances held at once
MIN_QUERIES = 256  # with fewer in a block, reading the points takes longer than multiplying them
GRID = 2**18


class Points:
    """Distances here are exact, because coordinates of unit order are first rounded to whole numbers.

    With fractions, a matrix product's last bits depend on the batch, and would decide ties between
    neighbours. Distances are in grid steps: use only their ratios.
    """

    def __init__(self, x: np.ndarray) -> None:
        self.x = x
        # |q - p|^2 as one matrix product: (q, 1, |q|^2) . (-2 p, |p|^2, 1)
        self._right = _lifted(x, square_at=-2)
        self._right[:, :-2] *= -2

    def __len__(self) -> int:
        return len(self.x)

    def blocks(self, queries: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of some queries, and their squared distances (those, points). None: the points."""
        queries = self.x if queries is None else queries
        size = max(MIN_QUERIES, BLOCK // len(self))
        for start in range(0, len(queries), size):
            left = _lifted(queries[start : start + size], square_at=-1)
            yield np.arange(start, start + len(left)), left @ self._right.T


def on_grid(x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    scaled = np.multiply(x, GRID / np.sqrt(x.shape[1]), out=out, dtype=float)
    return np.rint(scaled, out=scaled)


def _lifted(x: np.ndarray, square_at: int) -> np.ndarray:
    """x on the grid, and two more columns: its squared length, and ones."""
    lifted = np.ones((len(x), x.shape[1] + 2))
    grid = on_grid(x, out=lifted[:, :-2])
    lifted[:, square_at] = np.einsum("ij,ij->i", grid, grid)
    return lifted


def picked(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> csr_array:
    """Stack blocks of (values, mask) into one sparse matrix. A picked zero stays as an entry."""
    parts = []
    for values, mask in blocks:
        flat, (n_rows, n_columns) = np.flatnonzero(mask), mask.shape
        offsets = np.searchsorted(flat, n_columns * np.arange(n_rows + 1))
        where = (
            (flat % n_columns).astype(np.int32),
            offsets.astype(np.int32),
        )  # less for each product to read
        parts.append(csr_array((values.ravel()[flat], *where), shape=mask.shape))
    return parts[0] if len(parts) == 1 else vstack(parts, format="csr")


def rows_of(matrix: csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
