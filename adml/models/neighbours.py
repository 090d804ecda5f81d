"""Squared distances to fixed points, a block at a time, so that memory stays linear."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

BLOCK = 2**21  # distances held at once
GRID = 2**18


class Points:
    """Distances here are exact, because coordinates of unit order are first rounded to whole numbers.

    With fractions, a matrix product's last bits depend on the batch, and would decide ties between
    neighbours. Distances are in grid steps: use only their ratios.
    """

    def __init__(self, x: np.ndarray) -> None:
        grid = on_grid(x)
        self.x = x
        self._right = np.column_stack([-2 * grid, np.einsum("ij,ij->i", grid, grid), np.ones(len(x))])

    def __len__(self) -> int:
        return len(self.x)

    def blocks(self, queries: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of some queries, and their squared distances (those, points). None: the points."""
        queries = self.x if queries is None else queries
        size = max(1, BLOCK // len(self))
        for start in range(0, len(queries), size):
            grid = on_grid(queries[start : start + size])
            left = np.column_stack([grid, np.ones(len(grid)), np.einsum("ij,ij->i", grid, grid)])
            yield np.arange(start, start + len(grid)), left @ self._right.T


def on_grid(x: np.ndarray) -> np.ndarray:
    return np.rint(x.astype(float) * (GRID / np.sqrt(x.shape[1])))


def picked(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> csr_array:
    """Stack blocks of (values, mask) into one sparse matrix. A picked zero stays as an entry."""
    parts = []
    for values, mask in blocks:
        flat, (n_rows, n_columns) = np.flatnonzero(mask), mask.shape
        offsets = np.searchsorted(flat, n_columns * np.arange(n_rows + 1))
        parts.append(csr_array((values.ravel()[flat], flat % n_columns, offsets), shape=mask.shape))
    return parts[0] if len(parts) == 1 else vstack(parts, format="csr")


def rows_of(matrix: csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
