"""Models and results stored in an earlier format, brought up to today's."""

import json
from typing import Any

import numpy as np

from adml.data.building.ranges import rounded_ends
from adml.data.reading.cells import fold
from adml.methods.synthetic.copula import independent
from adml.methods.synthetic.marginals import FAR
from adml.models.preprocessing import skew
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.preprocessing.ranges import Ranges
from adml.models.settings import merged
from adml.models.state import State

_WITH_LANDMARKS = ("mffgcn", "dm_gcn", "gcn", "gat", "dirgnn", "svm", "weighted_svm", "stacked_fusion")
_PREPROCESSING = {"unskew": False, "censored": False}
_DENOISER = {"gated": False, "span": 1.0, "epoch_rows": None}
_GRAPH_FUSION = {  # its defaults in format 1, where today's differ
    "generator": _DENOISER
    | {"epochs": 400, "lr": 0.006, "patience": 50, "anneal": False, "width": 64, "sampling_steps": 20},
    "encoder": {"teachers": ["logistic", "weighted_svm", "boosting", "extra_trees"], "curves": False}
    | {"samples": 8000, "width": 32, "embedding": 32, "max_nodes": 32, "epochs": 2, "lr": 0.01},
    "head": {"epochs": 200},
}


def from_format_1(stored: State) -> Any:
    """Its recipe has no decimal marks and no ends. The model's means and spreads give the columns' sizes."""
    recipe, model = json.loads(stored["recipe"]), stored["model"]
    preprocessor, numbers = Preprocessor(model.get("state", model)["table"]), recipe.get("numbers", [])
    preprocessor.state |= {"reach": np.inf, "covariates": {}, "rare": [], "skew": skew.symmetric()}
    preprocessor.state["below_limit"] = np.zeros(len(preprocessor.source), bool)
    preprocessor.state["settings"] |= _PREPROCESSING
    preprocessor.state["unused"] = np.zeros(len(preprocessor.columns), bool)
    stored["cohort"]["header"] = preprocessor.columns
    if stored["kind"] == "generator":
        members = list(map(_generator_from_format_1, model["members"]))
        model |= {"members": members, "columns": preprocessor.columns, "population": None}
    preprocessor.state["ranges"] = vars(
        Ranges.from_moments(preprocessor.state["usual"], ~preprocessor.is_text)
    )
    if preprocessor.settings.combat:  # it kept no covariate's effect
        preprocessor.state["combat"]["slopes"] = np.zeros((0, len(preprocessor.state["combat"]["columns"])))
    if stored["kind"] == "classifier":
        model["state"] |= {"columns": preprocessor.inputs, "experts": [], "knowledge": None}
        model["settings"] = _settings_from_format_1(model["method"], model["settings"])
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


def _settings_from_format_1(method: str, settings: State) -> State:
    """Every model just filled blanks in, and its landmarks were real. A stack kept its parts' changes."""
    settings = merged(settings, {"missing": "impute", "preprocessing": _PREPROCESSING})
    if method == "graph_fusion":
        settings = merged(_GRAPH_FUSION, settings)
    if method == "stacked_fusion" and "graph_fusion" in settings["methods"]:
        settings = merged({"settings": {"graph_fusion": _GRAPH_FUSION}}, settings)
    return settings | ({"landmarks": "real"} if method in _WITH_LANDMARKS else {})


def _generator_from_format_1(member: State) -> State:
    """A discrete column's table gave the score up to which each value is taken. That becomes a staircase."""
    old = member["marginals"]
    scores, values = old["scores"].clip(-FAR, FAR).repeat(2, axis=2), old["values"].repeat(2, axis=2)
    stairs = np.concatenate([np.full_like(scores[..., :1], -FAR), scores[..., :-1]], axis=2)
    grid = np.full((3, len(old["whole"])), np.nan)
    grid[0, old["whole"]] = 0
    marginals = {"scores": np.where(old["discrete"][:, None], stairs, scores), "values": values, "grid": grid}
    added = {"marginals": marginals, "settings": member["settings"] | _DENOISER, "pace": 1.0}
    return {"correlation": independent(len(old["whole"]))} | member | added


def result_from_format_1(result: State) -> State:
    """An encoder's distances had the names of a generator's."""
    result["settings"] = [_settings_from_format_1(result["method"], each) for each in result["settings"]]
    for tested in result["folds"] if result["kind"] == "encoder" else ():
        tested["metrics"] = {f"embedding_{name}": value for name, value in tested["metrics"].items()}
    return result
