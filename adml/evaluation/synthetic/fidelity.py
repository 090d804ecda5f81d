"""Whether synthetic rows pass for real ones, teach as well, or copy their training subjects."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils.extmath import randomized_svd

from adml.evaluation.metrics import auc
from adml.evaluation.subgroups import one_per_person
from adml.evaluation.synthetic.distances import at_most, ks, squared_distances, standardised

MAX_ROWS = 200  # of each sample, wherever the two are compared at equal size
MAX_TEACHING_ROWS = 2000
MAX_CORRELATED_COLUMNS = 500
MIN_ROWS = 10
COPY_TOLERANCE = 1e-3  # Euclidean distance, in standard deviations


class Sample(NamedTuple):
    """Complete rows, with their class positions and a code for their person."""

    x: np.ndarray
    y: np.ndarray
    person: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.x[rows], self.y[rows], self.person[rows])


@dataclass(frozen=True)
class Fidelity:
    """One fold's checks. `real` holds the same checks with real rows in place of synthetic ones."""

    synthetic: dict[str, float]
    real: dict[str, float]
    ks: np.ndarray  # per column, synthetic against held-out rows
    ks_floor: np.ndarray  # per column, training against held-out rows
    held_out_rows: Sample  # the rows compared, in their own units
    synthetic_rows: Sample


def matched(samples: list[Sample], rng: np.random.Generator) -> list[Sample]:
    """Subsamples of one row per person that share one size and, as far as possible, the first's class mix."""
    samples = [sample.take(one_per_person(sample.person)) for sample in samples]
    samples[0] = samples[0].take(at_most(np.arange(len(samples[0].y)), MAX_ROWS, rng))
    sizes = {k: min(int((sample.y == k).sum()) for sample in samples) for k in np.unique(samples[0].y)}
    return [
        sample.take(
            np.concatenate([at_most(np.flatnonzero(sample.y == k), n, rng) for k, n in sizes.items()])
        )
        for sample in samples
    ]


def detection_auc(real: np.ndarray, other: np.ndarray, seed: int) -> float | None:
    """How well a cross-validated random forest tells the samples apart. 0.5 is not at all."""
    source = np.repeat([0, 1], [len(real), len(other)])
    forest = RandomForestClassifier(40, min_samples_leaf=2, random_state=seed)
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    return auc(
        source, cross_val_predict(forest, np.vstack([real, other]), source, cv=folds, method="predict_proba")
    )


def taught_auc(teacher: Sample, held_out: Sample) -> float | None:
    """The held-out AUC of a logistic regression fitted on `teacher`."""
    if not np.array_equal(np.unique(teacher.y), np.unique(held_out.y)) or len(np.unique(held_out.y)) < 2:
        return None
    fit = LogisticRegression(C=0.1, max_iter=1000).fit(teacher.x, teacher.y)
    return auc(fit.classes_.searchsorted(held_out.y), fit.predict_proba(held_out.x))


def correlation_error(real: np.ndarray, other: np.ndarray) -> float | None:
    """The mean absolute difference between the samples' correlations. A constant column has none."""
    if real.shape[1] < 2:
        return None
    a, b = (standardised(rows)[0] for rows in (real, other))
    return float(np.abs(a.T @ a / len(a) - b.T @ b / len(b))[np.triu_indices(a.shape[1], 1)].mean())


def _nearest(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    blocks = np.array_split(others, len(others) // 2000 + 1)
    return np.sqrt(np.min([squared_distances(rows, block).min(axis=1) for block in blocks], axis=0))


def copy_share(rows: np.ndarray, train: np.ndarray) -> float:
    """The share of rows that equal a training row."""
    return float((_nearest(rows, train) < COPY_TOLERANCE).mean())


def nearer_train_share(rows: np.ndarray, train: np.ndarray, held_out: np.ndarray) -> float:
    """The share of rows whose nearest real row is a training row. Ties count as chance would have it."""
    gap = (_nearest(rows, held_out) - _nearest(rows, train)).round(9)
    return float(np.where(gap == 0, len(train) / (len(train) + len(held_out)), gap > 0).mean())


def fidelity(train: Sample, held_out: Sample, synthetic: Sample, *, seed: int = 0) -> Fidelity | None:
    """Check rows from a generator fitted on `train`. None if too few held-out rows can be matched."""
    rng = np.random.default_rng(seed)
    held_raw, train_raw, synthetic_raw = matched([held_out, train, synthetic], rng)
    if len(held_raw.y) < MIN_ROWS:
        return None
    all_train, all_held, all_synthetic, held, trained, made = standardised(
        train.x, held_out.x, synthetic.x, held_raw.x, train_raw.x, synthetic_raw.x
    )
    columns = at_most(np.arange(held.shape[1]), MAX_CORRELATED_COLUMNS, rng)

    def checks(equal: np.ndarray, teacher: Sample, suspects: np.ndarray) -> dict[str, float]:
        teacher = teacher.take(at_most(np.arange(len(teacher.y)), MAX_TEACHING_ROWS, rng))
        measures = {
            "detection_auc": detection_auc(held, equal, seed),
            "taught_auc": taught_auc(teacher, held_out._replace(x=all_held)),
            "correlation_error": correlation_error(held[:, columns], equal[:, columns]),
            "copies": copy_share(at_most(suspects, MAX_TEACHING_ROWS, rng), all_train),
        }
        return {name: value for name, value in measures.items() if value is not None}

    nearer = {"nearer_train": nearer_train_share(all_synthetic, all_train, all_held)}
    chance = {"nearer_train": len(all_train) / (len(all_train) + len(all_held))}
    return Fidelity(
        synthetic=checks(made, synthetic._replace(x=all_synthetic), all_synthetic) | nearer,
        real=checks(trained, train._replace(x=all_train), all_held) | chance,
        ks=ks(held, made),
        ks_floor=ks(held, trained),
        held_out_rows=held_raw,
        synthetic_rows=synthetic_raw,
    )


def tsne(real: np.ndarray, synthetic: np.ndarray, *, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Both samples in one t-SNE plane, computed on up to 30 principal components."""
    (rows,) = standardised(np.vstack([real, synthetic]))
    left, lengths, _ = randomized_svd(rows, min(30, *rows.shape), random_state=seed)
    perplexity = min(30, (len(rows) - 1) / 3)
    plane = TSNE(perplexity=perplexity, init="random", max_iter=500, random_state=seed).fit_transform(
        left * lengths
    )
    return plane[: len(real)], plane[len(real) :]
