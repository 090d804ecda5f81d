"""What a registered model keeps, so as to treat new raw data as training did."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from adml.data.cells import key, to_numbers, to_text


class Recipe(BaseModel):
    numbers: list[str] = []
    texts: list[str] = []
    id: str | None = None

    @classmethod
    def of(cls, X: pd.DataFrame, id: str | None = None) -> "Recipe":
        numbers = list(X.select_dtypes("number"))
        return cls(numbers=numbers, texts=[c for c in X if c not in numbers], id=id)

    def to_json(self) -> str:
        return self.model_dump_json()

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        return cls.model_validate_json(text)

    def read(self, files: Sequence[Path]) -> tuple[np.ndarray, pd.DataFrame]:
        table = pd.read_csv(files[0], dtype=str)
        ids = table[self.id] if self.id in table else np.arange(1, len(table) + 1)
        return np.asarray(ids, dtype=str), self.recode(table)

    def recode(self, frame: pd.DataFrame) -> pd.DataFrame:
        given = {key(c): frame[c] for c in frame}
        cells = {c: to_numbers(given[key(c)]) for c in self.numbers if key(c) in given}
        return pd.DataFrame(cells | {c: to_text(given[key(c)]) for c in self.texts if key(c) in given})
