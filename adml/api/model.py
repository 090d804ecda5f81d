"""Registered models, for Python and for the commands that use one."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from adml.data.reading.files import as_content
from adml.data.reading.settings import Reading
from adml.engine import console
from adml.errors import UserError
from adml.serving.served import Served, ServedGenerator
from adml.tracking import registry
from adml.tracking.store import Store


class Model:
    """A registered classifier, encoder or generator. `adml.load` gives one.

    Attributes
    ----------
    uri
        As it was given to `load`.
    kind
        "classifier", "encoder" or "generator".
    classes
        From the reference class to the most affected.
    columns
        Those that it needs, after any derived ones have been made.

    Examples
    --------
    >>> risks = adml.load("clinic").predict("new.csv")
    """

    def __init__(self, served: Served, uri: str) -> None:
        self.served, self.uri = served, uri
        self.kind, self.classes, self.columns = served.kind, served.classes, served.preprocessor.inputs

    def predict(self, *tables: str | PathLike[str] | pd.DataFrame, **reading: Any) -> pd.DataFrame:
        """What `adml predict` writes, for raw files or DataFrames. One DataFrame's index is kept.

        `reading` may give the files' `encoding`, `decimal`, `sheet` or `dates`, where training's do not hold.
        """
        if not self.served.takes_subjects:
            raise UserError(f"That model is a {self.kind}. Use `adml sample`, or its `sample` method.")
        try:
            given = Reading.model_validate(reading)
        except ValidationError as error:
            raise UserError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        contents = list(map(as_content, tables))
        keys, rows = self.served.recipe.read(contents, given)
        answer = keys[["id"]].join(self.served.predict(rows)).join(keys.drop(columns="id"))
        if "above_threshold" in answer:
            answer["above_threshold"] = answer["above_threshold"].astype("boolean")
        if (
            len(contents) == 1
            and isinstance(frame := contents[0], pd.DataFrame)
            and len(frame) == len(answer)
        ):
            answer.index = frame.index[answer["row"] - 1].set_names([None] * frame.index.nlevels)
        return answer

    def sample(self, n: int = 100, *, seed: int = 0) -> pd.DataFrame:
        """Synthetic subjects from a generator, with their `synthetic_class`. They are not anonymous."""
        if not isinstance(self.served, ServedGenerator):
            raise UserError(f"That model is a {self.kind}. Name a generator, such as csf-generator.")
        return self.served.sample(n, seed)

    def __repr__(self) -> str:
        return f"<{self.kind} of {self.served.stored['cohort']['name']}: {', '.join(self.classes)}>"


def load(model: str | PathLike[str], *, kind: str = "classifier", store: str | Path | None = None) -> Model:
    """Load a registered model, and verify that it still gives the answers for which it was scored.

    Parameters
    ----------
    model
        `models:/NAME@ALIAS`, `models:/NAME/VERSION`, a model's folder, or a cohort's name for its champion.
    kind
        Which of a cohort's champions its name stands for.
    store
        As for `run`.
    """
    if model is None:
        raise UserError(
            "There is no model to load. A run that has no champion gives the cause in its `reason`."
        )
    with Store(store).in_use() as opened:
        served = registry.load(str(model), kind, opened)
    if served.stored["cohort"]["simulated"]:
        console.say("This model was trained on simulated data.")
    return Model(served, str(model))
