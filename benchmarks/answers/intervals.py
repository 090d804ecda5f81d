"""How often the interval holds a simulated risk: python -m benchmarks.answers.intervals [METHOD ...]."""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from adml.data.layout import Layout, Modality
from benchmarks.answers.tables import Table, fitted

N_TEST = 1000
# Name -> subjects, columns, and how many of those carry the signal.
DESIGNS = {
    "few columns": (300, 10, 4),
    "large": (1500, 30, 10),
    "sparse": (200, 200, 5),
    "dense": (200, 200, 100),
    "non-linear": (500, 20, 4),
}


def simulated(design: str, seed: int) -> tuple[Table, np.ndarray]:
    """Correlated columns in two modalities, and each subject's true risk given all of them."""
    (n, d, k), rng = DESIGNS[design], np.random.default_rng(seed)
    x = rng.normal(size=(n + N_TEST, d)) + rng.normal(size=(n + N_TEST, 3)) @ rng.normal(0, 0.4, (3, d))
    used = x[:, np.linspace(0, d - 1, k).astype(int)]
    signal = used @ rng.normal(size=k)
    if design == "non-linear":
        signal = signal / 2 + np.abs(used[:, 0]) * 2 + used[:, 1] * used[:, 2] / 2
    risk = special.expit(2 * (signal - signal.mean()) / signal.std() - 0.7)
    X = pd.DataFrame(x).add_prefix("x")
    halves = zip(("first", "second"), np.array_split(X.columns.to_numpy(), 2))
    layout = Layout([Modality(name, {c: [c] for c in columns}) for name, columns in halves])
    return Table(design, X, (rng.random(len(x)) < risk).astype(int), layout, np.arange(len(x)) >= n), risk


def measure(design: str, seed: int, methods: list[str]) -> list[dict]:
    table, risk = simulated(design, seed)
    test, scattered = table.fold, np.random.default_rng(seed).random(table.X.shape) < 0.5
    versions = {
        "all known": table.X,
        "half blank": table.X.mask(scattered & (np.arange(scattered.shape[1]) > 0)),
        "one modality": table.without(table.layout.modalities[1]).X,
    }
    rows = []
    for method, model in fitted(table, ~test, methods).items():
        for known, X in versions.items():
            estimate = model.predictor.estimate(model.preprocessor_.encode(X[test]))
            covered = (estimate.low <= risk[test]) & (risk[test] <= estimate.high)
            about = {"method": method, "simulation": design, "known": known}
            rows.append(about | {"coverage": covered.mean(), "width": np.mean(estimate.high - estimate.low)})
    return rows


def main() -> None:
    methods = sys.argv[1:] or ["stacked_fusion", "graph_fusion", "logistic"]
    runs = Parallel(-1)(
        delayed(measure)(design, seed, methods) for design in DESIGNS for seed in range(100, 104)
    )
    table = pd.DataFrame([row for rows in runs for row in rows])
    print(
        table.pivot_table(["coverage", "width"], ["method", "simulation"], "known", sort=False)
        .round(2)
        .to_string()
    )


if __name__ == "__main__":
    main()
