"""Other generators: python peers.py NAME IN.npz OUT.npz

A script of its own, since arfpy and ForestDiffusion need older libraries than adml. Every peer gets the same
complete matrix, with categories as codes, and returns `n` rows with their classes.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def gaussian_copula(x, y, categorical, n, rng):
    """The training marginals, and the sample correlation of normal scores. The class is one more column."""
    table = np.c_[x, y]
    z = ndtri(rankdata(table, axis=0) / (len(table) + 1))
    z /= np.sqrt(np.square(z).sum(0)).clip(1e-9)
    u = ndtr(rng.standard_normal((n, len(z))) @ z)
    made = np.take_along_axis(np.sort(table, axis=0), (u * len(table)).astype(int).clip(max=len(z) - 1), 0)
    return made[:, :-1], made[:, -1]


def sequential_cart(x, y, categorical, n, rng):
    """Reiter's method (2005), with synthpop's leaves of five: each value is that of a donor in its leaf."""
    table, is_code = np.c_[y, x], np.r_[True, categorical]
    made = np.empty((n, table.shape[1]))
    made[:, 0] = rng.choice(y, n)
    for j in range(1, table.shape[1]):
        tree = (DecisionTreeClassifier if is_code[j] else DecisionTreeRegressor)(min_samples_leaf=5)
        target = np.unique(table[:, j], return_inverse=True)[1] if is_code[j] else table[:, j]
        theirs, ours = tree.fit(table[:, :j], target).apply(table[:, :j]), tree.apply(made[:, :j])
        for leaf in np.unique(ours):
            made[ours == leaf, j] = rng.choice(table[theirs == leaf, j], (ours == leaf).sum())
    return made[:, 1:], made[:, 0]


def arf(x, y, categorical, n, rng):
    """arfpy's adversarial random forest, with its defaults."""
    from arfpy.arf import arf

    frame = pd.DataFrame(np.c_[x, y]).add_prefix("c")
    model = arf(
        frame.astype(dict.fromkeys(frame.columns[np.r_[categorical, True]], "category")), verbose=False
    )
    model.forde()
    made = model.forge(n)[frame.columns].to_numpy(float)
    return made[:, :-1], made[:, -1]


def forest_diffusion(x, y, categorical, n, rng):
    """Flow matching with boosted trees. Its defaults take hours on these tables, so it is reduced."""
    from ForestDiffusion import ForestDiffusionModel

    wide = x.shape[1] > 50
    model = ForestDiffusionModel(
        x,
        label_y=y,
        n_t=10 if wide else 20,
        duplicate_K=10 if wide else int(np.clip(15_000 / len(x), 10, 50)),
        n_estimators=25 if wide else 50,
        cat_indexes=np.flatnonzero(categorical).tolist(),
        n_jobs=1,
        n_batch=0,
        max_bin=64,
        seed=int(rng.integers(2**31)),
    )
    made = model.generate(batch_size=n)
    return made[:, :-1], made[:, -1]


PEERS = {
    "Gaussian copula": gaussian_copula,
    "sequential CART": sequential_cart,
    "arfpy": arf,
    "ForestDiffusion": forest_diffusion,
}


def rounded_like(made, x):
    """Within the training range and at its decimals, so that no peer is found out by its formatting."""
    decimals = [next((d for d in range(12) if np.allclose(c, c.round(d), 0, 1e-13)), 12) for c in x.T]
    return np.column_stack([c.round(d) for c, d in zip(made.clip(x.min(0), x.max(0)).T, decimals)])


if __name__ == "__main__":
    name, given = sys.argv[1], np.load(sys.argv[2])
    np.random.seed(seed := int(given["seed"]))  # arfpy and scikit-learn draw from numpy's global stream
    start = time.process_time()
    made, y = PEERS[name](
        given["x"], given["y"], given["categorical"], int(given["n"]), np.random.default_rng(seed)
    )
    seconds = time.process_time() - start
    np.savez(sys.argv[3], x=rounded_like(made, given["x"]), y=y.astype(int), seconds=seconds)
