"""Registered models: a fit on all subjects, with the recipe that turns raw rows into its input."""

from typing import Any

import numpy as np
import pandas as pd

from adml.errors import TooLargeError, UserError
from adml.methods.graph_fusion.encoders import Encoders
from adml.methods.graph_fusion.generator import TabularDiffusion
from adml.models import state
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.runtime import chunked
from adml.models.training import on_arrays
from adml.serving.base import Served, StoredModel
from adml.serving.classifier import ServedClassifier
from adml.serving.migration import from_format_1
from adml.serving.parsed_elsewhere import Doubts

MAX_SAMPLE_CELLS = 50_000_000
MAX_REQUESTED_SAMPLES = 100_000


class ServedEncoder(Served):
    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self.preprocessor = Preprocessor(stored["model"]["table"])
        self.members = [on_arrays(Encoders(member)) for member in stored["model"]["members"]]

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Every member's embedding of every modality, as `<modality>.<member>.<dimension>`."""
        raw, first = self.preprocessor.encode(rows), self.stored["model"]["members"][0]
        X = self.preprocessor.transform(raw)
        embedded = np.hstack([chunked(member, X) for member in self.members])
        embedded[np.isnan(raw).all(1)] = np.nan
        shape = np.ndindex(len(self.members), len(first["encoders"]), first["settings"]["embedding"])
        return pd.DataFrame(
            embedded, columns=[f"{first['encoders'][m]['name']}.{i}.{d}" for i, m, d in shape]
        )

    def checked(self, rows: pd.DataFrame) -> np.ndarray:
        return self.predict(rows).to_numpy()


class ServedGenerator(Served):
    takes_subjects = False

    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self.preprocessor = Preprocessor(stored["model"]["table"])
        self.model = TabularDiffusion().restore(self.preprocessor, self.classes, stored["model"]["members"])

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        if n > (limit := MAX_SAMPLE_CELLS // len(self.preprocessor.columns)):
            raise TooLargeError(
                f"This generator makes at most {limit:,} subjects at a time. Vary the seed for more."
            )
        rows, labels = self.model.sample(n, random_state=seed)
        return pd.concat([rows, pd.Series(labels, name="synthetic_class")], axis=1)

    def seal(self, training_rows: pd.DataFrame) -> None:
        self.stored["check"] = {}  # samples vary between machines

    def _recoded(self, request: Any, maybe_csv: bool) -> tuple[pd.DataFrame, Doubts]:
        return request, []

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        asked = {"seed": 0} | rows.iloc[0].to_dict()
        if (
            len(rows) > 1
            or set(asked) != {"n", "seed"}
            or not all(str(v).isdecimal() for v in asked.values())
        ):
            raise UserError("Send a generator one row: a whole number 'n' and, if you like, a whole 'seed'.")
        if (
            len(str(asked["n"])) > 20
            or len(str(asked["seed"])) > 9
            or int(asked["n"]) > MAX_REQUESTED_SAMPLES
        ):
            raise TooLargeError(
                f"Ask for at most {MAX_REQUESTED_SAMPLES:,} subjects, with a seed of up to 9 digits."
            )
        return self.sample(int(asked["n"]), int(asked["seed"]))


KINDS: dict[str, type[Served]] = {
    "classifier": ServedClassifier,
    "encoder": ServedEncoder,
    "generator": ServedGenerator,
}


def dumps(stored: StoredModel, training_rows: pd.DataFrame) -> bytes:
    KINDS[stored["kind"]](stored).seal(training_rows)
    return state.dumps(stored)


def loads(data: bytes) -> Served:
    """A stored model, unless today's code would answer otherwise than it did when it was scored."""
    stored, version = state.loads_with_format(data)
    model = KINDS[stored["kind"]](from_format_1(stored) if version == 1 else stored)
    if not model.reproduces_checks():
        raise UserError(
            "This model does not reproduce its check predictions: adml or a library has changed since it was "
            "fitted, so its scores no longer describe it. `adml run` on its cohort fits and promotes it anew."
        )
    return model
