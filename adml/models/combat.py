"""ComBat site harmonisation (Johnson et al. 2007; Fortin et al. 2018), without the label.

Written here because it has to bear blanks and apply stored estimates to one new subject at a time.
"""

import numpy as np

from adml.models.state import State

MIN_SUBJECTS = 5  # a smaller site is treated like an unseen one
MIN_VALUES = 10  # a column with fewer distinct values is a code, which shifting would destroy


def fit(raw: np.ndarray, sites: np.ndarray, numeric: np.ndarray) -> State:
    """raw: (rows, columns) with NaN; sites: (rows,) text, empty where unknown."""
    distinct = np.array([len(np.unique(column[~np.isnan(column)])) for column in raw.T])
    columns = np.flatnonzero(numeric & (distinct >= MIN_VALUES))
    names = [str(s) for s, n in zip(*np.unique(sites, return_counts=True)) if s and n >= MIN_SUBJECTS]
    if not names or not len(columns):
        return {"sites": []}
    blocks = [np.ma.masked_invalid(raw[sites == name][:, columns]) for name in names]
    mean = np.ma.concatenate(blocks).mean(0).filled(0)
    spread = np.ma.concatenate([block - block.mean(0) for block in blocks]).std(0).filled(0)
    spread = np.where(spread > 0, spread, 1)
    shift, scale = np.stack([_site_effects((block - mean) / spread) for block in blocks], axis=1)
    return {"sites": names, "columns": columns, "mean": mean, "shift": shift * spread, "scale": scale}


def harmonise(raw: np.ndarray, sites: np.ndarray, state: State) -> np.ndarray:
    """Remove each known site's shift and scale. Rows from any other site are left as they are."""
    raw = raw.copy()
    for k, name in enumerate(state["sites"]):
        cells = np.ix_(sites == name, state["columns"])
        raw[cells] = (raw[cells] - state["mean"] - state["shift"][k]) / state["scale"][k] + state["mean"]
    return raw


def _site_effects(z: np.ma.MaskedArray) -> np.ndarray:
    """Empirical Bayes shift and scale of one site's standardised columns, (2, columns)."""
    n = z.count(0)
    mean, variance = z.mean(0).filled(0), z.var(0, ddof=1).filled(1)
    prior_mean, prior_variance = mean.mean(), mean.var() + 1e-9
    a = 2 + variance.mean() ** 2 / (variance.var() + 1e-9)  # inverse-gamma prior, by moments
    b = variance.mean() * (a - 1)
    for _ in range(30):
        shift = (n * prior_variance * mean + variance * prior_mean) / (n * prior_variance + variance + 1e-12)
        variance = (b + ((z - shift) ** 2).sum(0).filled(0) / 2) / (n / 2 + a - 1)
    return np.stack([shift, np.sqrt(np.maximum(variance, 1e-6))])
