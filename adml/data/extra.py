"""Subjects who are never scored, since they lack a table or a label, but who help to train."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ExtraSubjects:
    X: pd.DataFrame = field(default_factory=pd.DataFrame)  # under the cohort's columns
    y: np.ndarray = field(default_factory=lambda: np.empty(0, object))  # None where there is no label
    groups: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # a scored person keeps their code
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, str))

    def __len__(self) -> int:
        return len(self.y)

    def __add__(self, other: Self) -> Self:
        """Without ids."""
        if not self:
            return other
        X = pd.concat([self.X, other.X], ignore_index=True)
        return type(self)(X, np.r_[self.y, other.y], np.r_[self.groups, other.groups])

    @property
    def labelled(self) -> np.ndarray:
        return ~pd.isna(self.y)

    def take(self, rows: np.ndarray) -> Self:
        """`rows` are positions, or a mask."""
        X, ids = self.X.iloc[rows].reset_index(drop=True), self.ids[rows] if len(self.ids) else self.ids
        return replace(self, X=X, y=self.y[rows], groups=self.groups[rows], ids=ids)

    def regrouped(self, before: np.ndarray | None, after: np.ndarray) -> Self:
        """With the codes that the scored rows have `after`. Other people get higher ones."""
        new = {} if before is None else dict(zip(before.tolist(), after.tolist()))
        codes = pd.Series(self.groups).map(new).to_numpy(float)
        own = after.max() + 1 + pd.factorize(self.groups)[0]
        return replace(self, groups=np.where(np.isnan(codes), own, codes).astype(int))

    def counts(self) -> dict[str, int]:
        """Of rows."""
        return {"lacking_a_table": int(self.labelled.sum()), "lacking_a_label": int((~self.labelled).sum())}
