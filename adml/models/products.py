"""What a method makes in a fold: things that are scored and registered, such as a generator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from adml.data.extra import ExtraSubjects
from adml.models.state import State
from adml.models.steps import Cache, Step, in_order, mean_curves, mean_metrics
from adml.models.training_data import TrainingData

if TYPE_CHECKING:
    from adml.models.base import Classifier


@dataclass(frozen=True)
class Subjects:
    """Rows without their ids. `y` holds class positions."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray
    extra: ExtraSubjects | None = None  # of training subjects


@dataclass(frozen=True)
class Fit:
    """A model's steps, fitted on one fold's training subjects, and that fold's test subjects."""

    model: "Classifier"
    data: TrainingData
    cache: Cache
    test: Subjects  # empty for a trial, and for the fit on all subjects
    classes: Sequence[str]

    def states(self, step: Step) -> list[State]:
        """The step's state for each inner split."""
        return [self.data.states([step], index, self.cache)[0] for index in range(len(self.data.indices))]

    def classifier(self) -> "Classifier":
        return self.model.fit_prepared(self.data, self.cache)


class Answers(TypedDict):
    """Both are (test rows, classes)."""

    p: np.ndarray
    plausible: np.ndarray


class FoldResult(TypedDict):
    """How a product did in one test fold. All but the first two are a classifier's."""

    metrics: dict[str, float]
    curves: dict[str, list[float]]  # means over the inner splits
    p: NotRequired[np.ndarray]  # (test rows, classes)
    decisions: NotRequired[np.ndarray]
    threshold: NotRequired[float]
    answers: NotRequired[dict[str, Answers]]  # by the modality that was withheld; "" for none


class Exported(TypedDict):
    """A product that was fitted on all subjects."""

    facts: dict[str, Any]  # for its card: "columns", "holds_rows", its steps' "metrics", any "threshold"
    model: State | None  # None if it cannot be stored as data


@dataclass(frozen=True)
class Product:
    steps: tuple[Step, ...]  # those that it uses; its own is the last
    kind: str  # it is registered as <cohort>-<kind>
    stage: str  # the entry point that makes it
    space: str = ""  # in which it measures the distance from synthetic to real subjects
    prefix: str = ""  # of those distances' names
    about: str = ""  # what it is, for its run and its card

    def surprises(self, metrics: Mapping[str, float]) -> list[str]:
        """A sentence for each of its steps that did not come out as its name suggests."""
        return list(filter(None, (step.surprise(metrics) for step in in_order(self.steps))))

    def evaluate(self, fit: Fit) -> FoldResult:
        return logged_by(self.steps[-1:], fit)

    def export(self, fit: Fit) -> Exported:
        preprocessor = fit.data.preprocessor
        facts: dict[str, Any] = {"columns": preprocessor.inputs, "holds_rows": preprocessor.holds_rows}
        facts |= preprocessor.too_rare
        facts["metrics"] = logged_by(self.steps[-1:], fit)["metrics"]
        return {"facts": facts, "model": {"table": preprocessor.state, "members": fit.states(self.steps[-1])}}


class Sampler(Product):
    """A product that makes synthetic subjects."""

    def sample(self, fit: Fit, index: int, n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """A raw matrix with blanks like the real rows', and its `y`, from one inner split's state."""
        raise NotImplementedError


def sampler_of(model: "Classifier") -> Sampler | None:
    return next((product for product in model.products() if isinstance(product, Sampler)), None)


def logged_by(steps: Sequence[Step], fit: Fit) -> FoldResult:
    """The steps' own metrics and curves, each named <step>/<name>."""
    result: FoldResult = {"metrics": {}, "curves": {}}
    for step in steps:
        states = fit.states(step)
        result["metrics"] |= {f"{step.name}/{name}": value for name, value in mean_metrics(states).items()}
        result["curves"] |= {f"{step.name}/{name}": curve for name, curve in mean_curves(states).items()}
    return result
