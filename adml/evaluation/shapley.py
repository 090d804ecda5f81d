"""Shapley values against one reference row, from orders of the parts and their reverses."""

from collections.abc import Callable

import numpy as np

BUDGET = 800  # rows to score for one subject, unless a single pair of orders needs more
MAX_PAIRS = 32
MAX_CELLS = 4_000_000  # of the matrix handed to the model in one call


def contributions(
    score: Callable[[np.ndarray], np.ndarray], x: np.ndarray, reference: np.ndarray, part_of: np.ndarray
) -> tuple[float, np.ndarray]:
    """The reference's score, and what each part adds to it. Together they are the score of `x`.

    `part_of` gives each feature's part. An order and its reverse are exact for a score with no interaction of
    more than two parts. The orders depend on nothing but the number of parts that differ.
    """
    shares, differing = np.zeros(part_of.max() + 1), np.unique(part_of[x != reference])
    if not (n := len(differing)):
        return float(score(x[None])[0]), shares
    rng = np.random.default_rng(0)
    forward = np.array([rng.permutation(n) for _ in range(np.clip(BUDGET // (2 * n), 1, MAX_PAIRS))])
    turns = np.zeros((2 * len(forward), len(shares)), int)  # when each part comes in, (orders, parts)
    turns[:, differing] = np.vstack([forward, n - 1 - forward])
    order, n_in = np.divmod(np.arange(len(turns) * (n + 1)), n + 1)
    scores = [
        score(np.where(turns[order[rows]][:, part_of] < n_in[rows, None], x, reference))
        for rows in np.array_split(np.arange(len(order)), 1 + len(order) * len(x) // MAX_CELLS)
    ]
    paths = np.concatenate(scores).reshape(len(turns), n + 1)
    shares[differing] = np.take_along_axis(np.diff(paths), turns[:, differing], axis=1).mean(0)
    return float(paths[:, 0].mean()), shares
