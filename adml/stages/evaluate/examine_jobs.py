"""What workers do for a report, on one fold's fitted model."""

import math

import numpy as np

from adml.engine import outcomes
from adml.engine.jobs import Fit
from adml.evaluation.fidelity import Fidelity, Sample, fidelity
from adml.evaluation.importance import permutation_effects
from adml.methods.graph_fusion import generator
from adml.models.preprocessing import column_stats

SYNTHETIC_ROWS = 1000


def effects(
    levels: list[tuple[list[list[str]], int]], rows: np.ndarray, share: float, fit: Fit
) -> list[np.ndarray]:
    """Each level has its parts' columns, and how many subjects to try, of which this fold takes `share`."""
    model = fit.classifier()
    raw, y = model.table_.encode(fit.test.X)[rows], fit.test.y[rows]
    position = {column: k for k, column in enumerate(model.table_.columns)}
    return [
        permutation_effects(
            model.probabilities,
            raw,
            y,
            [[position[column] for column in columns] for columns in parts],
            math.ceil(n * share),
            seed=fit.data.seed,
        )
        for parts, n in levels
    ]


def synthetic_checks(fold: int, fit: Fit) -> Fidelity | None:
    """For the first inner split's generator, against the very rows that it was trained on."""
    (step,) = outcomes.steps(fit.model, "generator")
    # From one seed, all folds would make nearly the same rows, and the figures pool the folds.
    real, seed = fit.data.split(0).train, fit.data.seed + fold
    made, y = generator.sample(fit.states(step)[0], SYNTHETIC_ROWS, seed)
    # Both kinds of row get the same blanks and the same filling, or the filling would tell them apart.
    made = generator.with_blanks(made, y, real, np.random.default_rng(seed))
    fill = np.nan_to_num(column_stats.medians(real.raw))
    train, held_out, made = (
        np.where(np.isnan(x), fill, x) for x in (real.raw, fit.data.table.encode(fit.test.X), made)
    )
    return fidelity(
        Sample(train, real.y, np.arange(len(train))),
        Sample(held_out, fit.test.y, fit.test.groups),
        Sample(made, y, np.arange(len(y))),
        seed=seed,
    )
