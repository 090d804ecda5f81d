"""Models and results stored in an earlier format, brought up to today's."""

import json
from typing import Any

import numpy as np

from adml.data.building.ranges import rounded_ends
from adml.data.reading.cells import fold
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.preprocessing.ranges import Ranges
from adml.models.state import State


def from_format_1(stored: State) -> Any:
    """Its recipe has no decimal marks and no ends. The model's means and spreads give the columns' sizes."""
    recipe, model = json.loads(stored["recipe"]), stored["model"]
    preprocessor, numbers = Preprocessor(model.get("state", model)["table"]), recipe.get("numbers", [])
    preprocessor.state |= {"reach": np.inf, "covariates": {}}
    preprocessor.state["ranges"] = vars(
        Ranges.from_moments(preprocessor.state["usual"], ~preprocessor.is_text)
    )
    if preprocessor.settings.combat:  # it kept no covariate's effect
        preprocessor.state["combat"]["slopes"] = np.zeros((0, len(preprocessor.state["combat"]["columns"])))
    if stored["kind"] == "classifier":
        model["state"] |= {"columns": preprocessor.inputs, "experts": [], "knowledge": None}
        model["settings"]["missing"] = "impute"
    usual = {
        c: (mean, sd)
        for c, mean, sd in zip(preprocessor.columns, *preprocessor.state["usual"])
        if np.isfinite(mean + sd)
    }
    recipe["ends"] = {
        c: rounded_ends(usual[c][0] - 3 * usual[c][1], usual[c][0] + 3 * usual[c][1])
        for c in numbers
        if c in usual
    }
    recipe["commas"] = numbers if recipe.get("source", {}).get("decimal") == "," else []
    recipe["categories"] = {
        column: {fold(code): word for code, word in words.items()}
        for column, words in recipe.get("categories", {}).items()
    }
    recipe["classes"] = stored["cohort"]["classes"]
    return {"check": {}} | stored | {"recipe": json.dumps(recipe)}


def result_from_format_1(result: State) -> State:
    """An encoder's distances had the names of a generator's, and every model just filled blanks in."""
    result["settings"] = [settings | {"missing": "impute"} for settings in result["settings"]]
    for tested in result["folds"] if result["kind"] == "encoder" else ():
        tested["metrics"] = {f"embedding_{name}": value for name, value in tested["metrics"].items()}
    return result
