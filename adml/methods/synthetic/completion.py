"""Drawing a row's blanks from a generator, given its known values."""

import numpy as np
import torch

from adml.methods.synthetic import copula, marginals
from adml.methods.synthetic.generator import LIMIT, Generator, GeneratorState, network_of
from adml.methods.synthetic.grids import on_grid
from adml.models.runtime import seeded
from adml.nn import diffusion

SWEEPS = 8  # that settle the scores of known ties
ANGLES, REPEATS = 16, 6  # of the network's Gibbs steps


@torch.no_grad()
def complete(state: GeneratorState, raw: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The raw matrix with its blanks drawn.

    In whitened space, a row's blanks are the directions along which its known scores stay as they are. The
    copula's draw along them is exact, and any network then moves the row along the same ones.
    """
    rng, fitted, blank = np.random.default_rng(seed), state["correlation"], np.isnan(raw)
    scores = copula.Scores(*marginals.share_bounds(raw, y, state["marginals"]), rng)
    for _ in range(SWEEPS * bool(len(fitted["variances"]))):
        scores.redraw(fitted)
    spread = copula.spread(fitted)
    x = torch.from_numpy(copula.scaled(scores.z * spread, fitted, -0.5).astype(np.float32))
    whitening = torch.from_numpy(copula.scaled(np.eye(raw.shape[1]), fitted, -0.5).astype(np.float32))
    path = (
        Generator(**state["settings"]).updated({"sampling_steps": ANGLES}).path().repeat_interleave(REPEATS)
    )
    patterns, pattern_of = np.unique(blank, axis=0, return_inverse=True)
    with seeded(seed):
        model = network_of(state)
        for k in np.flatnonzero(patterns.any(1)):
            rows, free = np.flatnonzero(pattern_of == k), torch.linalg.qr(whitening[:, patterns[k]]).Q
            x[rows] += (torch.randn(len(rows), x.shape[1]) - x[rows]) @ free @ free.T
            if model:
                x[rows] = diffusion.sample_given(model, x[rows], free, torch.as_tensor(y[rows]), path, LIMIT)
    drawn = marginals.from_scores(copula.scaled(x.numpy(), fitted, 0.5) / spread, y, state["marginals"])
    return np.where(blank, on_grid(drawn, state["marginals"]["grid"]), raw)
