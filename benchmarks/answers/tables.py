"""Real tables in two modalities, and the models that are measured on them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import adml
from adml.data.layout import Layout, Modality
from adml.data.splits import outer_splits
from adml.methods import catalog
from adml.models.runtime import limited
from benchmarks.accuracy.tables import load

METHODS = ("stacked_fusion", "graph_fusion", "mffgcn", "logistic", "boosting")


@dataclass(frozen=True)
class Table:
    name: str
    X: pd.DataFrame
    y: np.ndarray  # class positions
    layout: Layout
    fold: np.ndarray

    def without(self, modality: Modality, rows: np.ndarray | bool = True) -> "Table":
        blank = np.broadcast_to(rows, len(self.X))[:, None] & self.X.columns.isin(modality.columns)
        return replace(self, X=self.X.mask(blank))


def built_in(name: str) -> Table:
    cohort = adml.load_cohort(name)
    fold = np.zeros(len(cohort.y), int)
    for each in outer_splits(cohort):
        fold[each.test] = each.index
    return Table(name, cohort.X, pd.Index(cohort.classes).get_indexer(cohort.y), cohort.layout, fold)


def from_suite(name: str, halved: bool = True) -> Table:
    """One of the accuracy benchmark's tables, with its folds. If `halved`, it has two modalities."""
    table = load(name)
    halves = zip(("first", "second"), np.array_split(table.X.columns.to_numpy(), 2))
    layout = Layout([Modality(half, {c: [c] for c in columns}) for half, columns in halves])
    return Table(name, table.X, table.y, layout if halved else table.layout, table.folds())


def fitted(table: Table, rows: np.ndarray, methods=METHODS, cache=None, **settings) -> dict:
    """The methods by name, fitted on these rows. They share their steps, as in a run."""
    models, cache = {}, {} if cache is None else cache
    with limited(1):
        for method in methods:
            model = catalog.create(method, settings | {"device": "cpu"}).set_params(layout=table.layout)
            models[method] = model.fit_prepared(model.prepare(table.X[rows], table.y[rows]), cache)
    return models


def complete_rows(table: Table, train: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A stratified share of the training rows."""
    rng, chosen = np.random.default_rng(seed), np.zeros(len(train), bool)
    for k in np.unique(table.y):
        rows = np.flatnonzero(train & (table.y == k))
        chosen[rng.choice(rows, round(share * len(rows)), replace=False)] = True
    return chosen
