"""The benchmark's tables, and the folds on which every model is scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

import adml
from adml.data.layout import Layout
from adml.errors import UserError, did_you_mean
from benchmarks.accuracy.suite import LOADERS

SUITE = tuple(LOADERS)
BUILT_IN = ("csf", "oasis1", "darwin")
TABLES = SUITE + BUILT_IN
N_FOLDS = 5
FIRST_STATE = 7  # the suite's reference folds were drawn with it
MOST_REPEATS = 1000  # so that no two seeds share a repeat


@dataclass(frozen=True)
class Dataset:
    name: str
    X: pd.DataFrame
    y: np.ndarray  # class positions
    people: np.ndarray
    layout: Layout

    def folds(self, seed: int = 0, repeat: int = 0) -> np.ndarray:
        """For each row, the fold in which it is tested."""
        state = FIRST_STATE + seed * MOST_REPEATS + repeat
        splitter = StratifiedGroupKFold(N_FOLDS, shuffle=True, random_state=state)
        fold = np.zeros(len(self.y), int)
        for index, (_, test) in enumerate(splitter.split(self.X, self.y, self.people)):
            fold[test] = index
        return fold


def load(name: str) -> Dataset:
    """A built-in cohort with its own layout, or a table of the suite as one modality."""
    if name in BUILT_IN:
        cohort = adml.load_cohort(name)
        y = pd.Index(cohort.classes).get_indexer(cohort.y)
        return Dataset(name, cohort.X[cohort.layout.columns], y, cohort.groups, cohort.layout)
    if name not in LOADERS:
        raise UserError(f"There is no table '{name}'.{did_you_mean(name, TABLES)}")
    frame = LOADERS[name]()
    X, y = frame.drop(columns=["id", "label"]), pd.factorize(frame["label"], sort=True)[0]
    return Dataset(name, X, y, frame["id"].to_numpy(), Layout.flat(X))
