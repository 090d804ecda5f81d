"""The tabular baselines. scikit-learn fits them; their states are arrays that `scorer` reads."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from adml.methods.baselines import flat_trees
from adml.models.base import Classifier
from adml.models.runtime import Scorer
from adml.models.settings import Positive, Settings, default
from adml.models.state import State
from adml.models.steps import Split, Step

Path = Annotated[tuple[Positive, ...], Field(min_length=1)]
TEMPER = 0.5


def scorer(state: State, rows: np.ndarray | None) -> Scorer:
    """For any of these learners. Only the SVM needs its training `rows`."""
    if "roots" in state:
        sums = partial(flat_trees.leaf_sum, state)
        return (lambda X: np.log(sums(X) + 0.02)) if state["votes"] else sums
    if "stretch" not in state:
        return lambda X: X @ state["weight"] + state["bias"]
    assert rows is not None
    support = state["weight"].any(1)
    vectors, weight = rows[support] * state["stretch"], state["weight"][support]
    lengths = np.square(vectors).sum(1)

    def kernel_machine(X: np.ndarray) -> np.ndarray:
        x = X * state["stretch"]
        return np.exp(2 * x @ vectors.T - lengths - np.square(x).sum(1)[:, None]) @ weight + state["bias"]

    return kernel_machine


def along_path(fit: Callable[[float], State], path: Sequence[float], split: Split) -> State:
    """Fit at ever weaker regularisation, until the validation loss has risen twice, and average the fits.

    Each counts by its tempered validation likelihood. On a few dozen subjects that is steadier than
    taking the best one.
    """
    losses, states = [], []
    for C in (path := sorted(path)):
        states.append(fit(C))
        log_p = log_softmax(scorer(states[-1], split.train.X)(split.validation.X), axis=1)
        losses.append(-log_p[np.arange(len(log_p)), split.validation.y].sum())
        # While the penalty leaves no weight at all, the path has not begun.
        if len(losses) > 2 and states[-3]["weight"].any() and min(losses[-2:]) > min(losses):
            break
    share = softmax(-TEMPER * np.array(losses))
    mean = {name: np.tensordot(share, [state[name] for state in states], 1) for name in ("weight", "bias")}
    return states[0] | mean | {"metrics": {"C": np.exp(share @ np.log(path[: len(share)]))}}


@dataclass(kw_only=True, repr=False, eq=False)
class Logistic(Settings):
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.8
    C: Path = (0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.5, 5.0)


def fit_logistic(split: Split, settings: Logistic) -> State:
    model = LogisticRegression(
        l1_ratio=settings.l1_ratio, solver="saga", tol=3e-3, warm_start=True, random_state=split.seed
    )

    def at(C: float) -> State:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=C).fit(split.train.X, split.train.y)
        outputs = np.eye(split.n_classes)[-len(model.coef_) :]
        return {"weight": model.coef_.T @ outputs, "bias": model.intercept_ @ outputs}

    return along_path(at, settings.C, split)


def fit_majority(split: Split, settings: Settings) -> State:
    frequencies = np.bincount(split.train.y) / len(split.train.y)
    return {"weight": np.zeros((split.train.X.shape[1], split.n_classes)), "bias": np.log(frequencies)}


class _Tabular(Classifier):
    def scorer(self, rows: np.ndarray | None, *states: State) -> Scorer:
        return scorer(states[0], rows)


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticClassifier(_Tabular):
    """Elastic-net logistic regression."""

    learner: Logistic = default(Logistic())

    def steps(self) -> tuple[Step, ...]:
        return (Step("logistic", fit_logistic, self.learner),)


@dataclass(kw_only=True, repr=False, eq=False)
class MajorityClassifier(_Tabular):
    """The training class frequencies, for everyone."""

    decide: Literal["balanced", "likeliest", "threshold"] = "likeliest"  # weighed equally, all classes tie

    def steps(self) -> tuple[Step, ...]:
        return (Step("majority", fit_majority, Settings()),)
