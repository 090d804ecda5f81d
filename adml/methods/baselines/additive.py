"""An additive model: a smooth curve for each feature. scikit-learn fits it, and its state is arrays."""

from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from sklearn.linear_model import Ridge, RidgeCV

from adml.evaluation.subgroups import one_per_person
from adml.methods.baselines.linear import LinearState
from adml.methods.relevance import relevance
from adml.models.base import Classifier
from adml.models.runtime import Scorer
from adml.models.settings import NonNegative, Settings, configurable, default, evenly, log_scale
from adml.models.steps import Split, Step
from adml.nn.layers import STEPS, smooth_steps

PENALTIES = np.geomspace(0.1, 30, 15)
UNIT = 1.2  # about one over a term's standard deviation, which gives a row's terms a length of one
ROWS_TO_CHOOSE = 1000  # the penalty, which stands for the same prior whatever the number of rows
LARGEST_SOLVE = 1500  # with more rows and more terms than this, only the most relevant features get curves


@configurable
class Additive(Settings):
    steepness: Annotated[float, Field(gt=0, le=100)] = 3.0  # of each step of a curve
    relevance: NonNegative = 1.0  # shrink a feature less by its correlation with the label, to this power

    def in_words(self) -> str:
        return (
            f"An additive model gave each feature a curve of {STEPS} smooth steps. It was fitted by "
            "ridge regression on the class indicators, with the penalty chosen by leave-one-out error."
        )


class AdditiveState(LinearState):
    """Its weights are on the `terms`."""

    features: np.ndarray


def terms(X: np.ndarray, steepness: float) -> np.ndarray:
    return smooth_steps(torch.from_numpy(X).contiguous(), steepness).numpy()


def fit_additive(split: Split, settings: Additive) -> AdditiveState:
    X, y, n_classes = split.train.X, split.train.y, split.n_classes
    factor = relevance(X, y, settings.relevance)
    features = np.arange(X.shape[1])
    if len(X) > LARGEST_SOLVE:
        features = np.sort(np.argsort(-relevance(X, y, 1.0), kind="stable")[: LARGEST_SOLVE // STEPS])
    freedom = np.tile(factor[features], STEPS) * UNIT / np.sqrt(STEPS * X.shape[1])
    inputs = terms(X[:, features], settings.steepness) * freedom.astype(float)
    indicators = np.eye(n_classes)[y]
    centred = indicators - indicators.mean(0)
    # A person counts once. Leaving out one row would leave that person's other visits in.
    people = split.train.people
    some = np.random.default_rng(split.seed).permutation(one_per_person(people))[:ROWS_TO_CHOOSE]
    ridge = choice = RidgeCV(PENALTIES).fit(inputs[some], centred[some])
    if len(some) < len(X):
        ridge = Ridge(choice.alpha_, copy_X=False).fit(inputs, centred, 1 / np.bincount(people)[people])
    # As in a discriminant analysis, fitted indicators over their residual variance are log-odds.
    slope = (n_classes - 1) / (n_classes * max(-choice.best_score_, 0.01))
    return {
        "features": features,
        "weight": (slope * ridge.coef_ * freedom).T.astype(np.float32, order="C"),
        "bias": slope * ridge.intercept_ + np.log(indicators.mean(0)),
        "metrics": {"penalty": float(choice.alpha_)},
    }


@configurable
class AdditiveClassifier(Classifier):
    """A generalised additive model, shrunk as a ridge regression is.

    Parameters
    ----------
    learner
        The `steepness` of the curves' steps, and `relevance`.

    `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = AdditiveClassifier().set_params(learner__steepness=1.5).fit(X, y)
    """

    learner: Additive = default(Additive())

    about = "Adds up a little evidence from every measure, each through a smooth curve of its own."
    family = "simple"
    search_space = {"learner": {"steepness": log_scale(0.7, 6), "relevance": evenly(0, 2)}}

    def steps(self) -> tuple[Step, ...]:
        return (Step("additive", fit_additive, self.learner),)

    def scorer(self, rows: np.ndarray | None, *states: Any) -> Scorer:
        (state,), steepness = states, self.learner.steepness
        return lambda X: terms(X[:, state["features"]], steepness) @ state["weight"] + state["bias"]
