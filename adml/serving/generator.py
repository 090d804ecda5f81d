"""A stored generator: samples that are laid out like the cohort's files."""

from typing import Any

import numpy as np
import pandas as pd

from adml.errors import TooLargeError, UserError
from adml.methods.synthetic.estimator import Classes, TabularDiffusion
from adml.serving.absent_tables import with_absent_tables
from adml.serving.base import Served, StoredModel
from adml.serving.parsed_elsewhere import Doubts

CLASS = "synthetic_class"
MAX_SAMPLE_CELLS = 50_000_000
MAX_REQUESTED_SAMPLES = 100_000


class ServedGenerator(Served):
    takes_subjects = False

    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        state: Any = stored["model"]
        self.model = TabularDiffusion().restore(state, self.classes)
        self.preprocessor = self.model.preprocessor_
        place = {column: k for k, column in enumerate(stored["cohort"]["header"])}
        self.columns = sorted(self.model.columns_, key=lambda column: place.get(column, len(place)))

    def sample(self, n: int, seed: int, classes: Classes = "balanced", blanks: bool = False) -> pd.DataFrame:
        self._require_few(n)
        return self._laid_out(*self.model.sample(n, random_state=seed, classes=classes, blanks=blanks))

    def complete(self, rows: pd.DataFrame, draws: int, seed: int) -> pd.DataFrame:
        """For rows that the recipe has recoded: `draws` versions of each in turn, with its blanks drawn."""
        if draws < 1:
            raise UserError(f"Cannot make {draws} draws. Ask for at least one.")
        self._require_few(len(rows) * draws)
        rows = with_absent_tables(rows, self.preprocessor, self.recipe)
        off = self.preprocessor.ranges.other_unit(self.preprocessor.as_written(rows))
        for row, column in np.argwhere(off)[:1]:
            raise UserError(
                f"In row {row + 1}, the unit or scale of '{self.preprocessor.columns[column]}' is not "
                "training's. Convert it, or leave it blank."
            )
        repeated = rows.iloc[np.arange(len(rows)).repeat(draws)].reset_index(drop=True)
        return self._laid_out(*self.model.complete(repeated, random_state=seed))

    def _require_few(self, n: int) -> None:
        if n > (limit := MAX_SAMPLE_CELLS // len(self.preprocessor.columns)):
            raise TooLargeError(
                f"This generator makes at most {limit:,} subjects at a time. Vary the seed for more."
            )

    def _laid_out(self, rows: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
        """In the files' order, with whole numbers as such."""
        numbers = rows[self.columns].select_dtypes("number")
        whole = numbers.columns[((numbers % 1).fillna(0) == 0).all() & ~(numbers.abs() > 2**53).any()]
        kinds = {column: "Int64" if numbers[column].hasnans else "int64" for column in whole}
        return pd.concat([rows[self.columns].astype(kinds), pd.Series(labels, name=CLASS)], axis=1)

    def seal(self) -> None:
        self.stored["check"] = {}  # samples vary between machines

    def _recoded(self, request: Any, maybe_csv: bool) -> tuple[pd.DataFrame, Doubts]:
        return request, []

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        given = {"seed": 0, "classes": "balanced", "blanks": False} | rows.iloc[0].to_dict()
        asked: dict[Any, Any] = {name: str(value).lower() for name, value in given.items()}
        if (
            len(rows) > 1
            or set(asked) != {"n", "seed", "classes", "blanks"}
            or not (
                asked["n"].isdecimal() and asked["seed"].isdecimal() and asked["blanks"] in ("true", "false")
            )
        ):
            raise UserError(
                "Send a generator one row: a whole number 'n' and, if you like, a whole 'seed', 'classes' "
                "(balanced or cohort) and 'blanks' (true or false)."
            )
        if len(asked["n"]) > 20 or len(asked["seed"]) > 9 or int(asked["n"]) > MAX_REQUESTED_SAMPLES:
            raise TooLargeError(
                f"Ask for at most {MAX_REQUESTED_SAMPLES:,} subjects, with a seed of up to 9 digits."
            )
        return self.sample(int(asked["n"]), int(asked["seed"]), asked["classes"], asked["blanks"] == "true")
