"""Any scikit-learn classifier as a comparison, with the preprocessing and splits that all methods get."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from adml.errors import FitError, UserError
from adml.methods.catalog import class_at
from adml.models.base import Classifier, Family
from adml.models.runtime import Scorer
from adml.models.settings import Settings, configurable, merged
from adml.models.state import State
from adml.models.steps import Split, Step

SMALLEST = 1e-3  # of a member's probability: a tree or a vote says 0, which has no logit


@configurable
class Learner(Settings):
    class_path: str = ""
    params: dict[str, Any] = field(default_factory=dict)

    def in_words(self) -> str:
        return f"{self.class_path} was fitted with the parameters {self.params or 'that are its defaults'}."


def _built(path: str, params: Mapping[str, Any]) -> Any:
    """A parameter that is an estimator itself is written {method: PATH, ...}."""

    def value(given: Any) -> Any:
        if isinstance(given, dict) and given and all(str(label).isdecimal() for label in given):
            return {int(label): weight for label, weight in given.items()}  # JSON has made class 0 '0'
        if isinstance(given, dict) and "method" in given:
            return _built(given["method"], {name: param for name, param in given.items() if name != "method"})
        if isinstance(given, list):  # such as a pipeline's steps, which are pairs of a name and an estimator
            return [tuple(value(each)) if isinstance(each, list) else value(each) for each in given]
        return given

    if not issubclass(kind := class_at(path), BaseEstimator):
        raise UserError(f"'{path}' is neither a method of adml's kind nor a scikit-learn estimator.")
    try:
        return kind(**{name: value(given) for name, given in params.items()})
    except TypeError as error:
        raise UserError(f"{error}.") from None


def fit_learner(split: Split, settings: Learner) -> State:
    model = _built(settings.class_path, settings.params)
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: split.seed})
        if name.endswith("decision_function_shape"):  # a margin for each class, and not for each pair
            model.set_params(**{name: "ovr"})
    with _as_failure(settings.class_path):
        return {"fitted": model.fit(split.train.X, split.train.y)}


@contextmanager
def _as_failure(class_path: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FitError(f"{class_path} failed: {error}") from None


def _paths_in(params: Any) -> list[str]:
    """The import paths of the estimators among these parameters."""
    if isinstance(params, dict):
        return [*([params["method"]] if "method" in params else []), *_paths_in(list(params.values()))]
    return [path for each in params for path in _paths_in(each)] if isinstance(params, list) else []


@configurable
class ScikitLearnClassifier(Classifier):
    """A scikit-learn classifier, bagged and calibrated. It holds objects, so it cannot be registered.

    Parameters
    ----------
    class_path
        Its import path, such as "sklearn.ensemble.RandomForestClassifier".
    params
        Its own parameters. In a pipeline they may also stand beside `method`.
    """

    class_path: str = "sklearn.dummy.DummyClassifier"
    params: dict[str, Any] = field(default_factory=dict)

    family: ClassVar[Family] = "simple"

    def updated(self, changes: Mapping[str, Any]) -> Self:
        ours = {setting.name for setting in fields(self)}
        theirs = {name: value for name, value in changes.items() if name not in ours}
        model = super().updated(merged({n: v for n, v in changes.items() if n in ours}, {"params": theirs}))
        if not is_classifier(_built(model.class_path, model.params)):
            raise UserError(f"'{model.class_path}' is not a classifier.")
        return model

    def in_plain_words(self) -> str:
        return f"The classifier {self.class_path}, for comparison."

    def import_path(self) -> str:
        return self.class_path

    def code(self) -> list[Any]:
        return [class_at(path) for path in (self.class_path, *_paths_in(list(self.params.values())))]

    def steps(self) -> tuple[Step, ...]:
        return (Step("learner", fit_learner, Learner(class_path=self.class_path, params=self.params)),)

    def scorer(self, rows: np.ndarray | None, *states: Any) -> Scorer:
        model = states[0]["fitted"]

        @_as_failure(self.class_path)
        def logits(X: np.ndarray) -> np.ndarray:
            if hasattr(model, "predict_proba"):
                return np.log(model.predict_proba(X) + SMALLEST)
            if not hasattr(model, "decision_function"):
                return np.eye(len(model.classes_))[model.predict(X)]
            margin = model.decision_function(X)
            return np.column_stack([np.zeros(len(X)), margin]) if margin.ndim == 1 else margin

        return logits
