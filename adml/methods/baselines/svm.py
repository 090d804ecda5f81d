"""Support vector machines. scikit-learn fits them, and their states are arrays."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from adml.methods.baselines.linear import LinearState, Strengths, along_path
from adml.methods.relevance import relevance
from adml.models.base import Classifier
from adml.models.runtime import Scorer
from adml.models.settings import NonNegative, Positive, Settings, configurable, default, log_scale
from adml.models.steps import Split, Step

KERNEL_BYTES = 2**30


@configurable
class SVM(Settings):
    gamma: Positive = 0.5  # of the RBF kernel, times the number of features
    C: Strengths = (0.5, 1.5, 5.0, 15.0)
    relevance: NonNegative = 0.0  # stretch each feature by its correlation with the label, to this power

    def in_words(self) -> str:
        stretched = ", on features weighted by their correlation with the label" * bool(self.relevance)
        return f"A support vector machine with a radial kernel was fitted{stretched}."


def _kernel(x: np.ndarray) -> np.ndarray:
    """In the double precision that libsvm wants, and a block at a time, so that it exists only once."""
    kernel = np.empty((len(x), len(x)))
    for rows in gen_batches(len(x), 1024):
        kernel[rows] = rbf_kernel(x[rows], x, gamma=1)
    return kernel


class KernelState(LinearState):
    """Its weights are on the training rows."""

    stretch: np.ndarray  # (features,)


def kernel_scorer(rows: np.ndarray, stretch: np.ndarray, state: LinearState) -> Scorer:
    support = state["weight"].any(1)
    vectors, weight = rows[support] * stretch, state["weight"][support]
    lengths = np.square(vectors).sum(1)

    def logits(X: np.ndarray) -> np.ndarray:
        x = X * stretch
        return np.exp(2 * x @ vectors.T - lengths - np.square(x).sum(1)[:, None]) @ weight + state["bias"]

    return logits


def fit_svm(split: Split, settings: SVM) -> KernelState:
    X, y = split.train.X, split.train.y
    stretch = relevance(X, y, settings.relevance) * np.sqrt(settings.gamma / X.shape[1])
    # libsvm computes kernels slowly, so they are given to it while they fit in memory.
    given = 8 * len(X) ** 2 <= KERNEL_BYTES
    inputs = _kernel(X * stretch) if given else X * stretch

    def at(C: float) -> LinearState:
        weight, bias = np.zeros((len(X), split.n_classes)), np.zeros(split.n_classes)
        for k in range(1 if split.n_classes == 2 else 0, split.n_classes):  # one against the rest
            model = SVC(C=C, kernel="precomputed" if given else "rbf", gamma=1).fit(inputs, y == k)
            # A margin of one is about two logits.
            weight[model.support_, k], bias[k] = 2 * model.dual_coef_[0], 2 * model.intercept_[0]
        return {"weight": weight, "bias": bias}

    return {"stretch": stretch, **along_path(at, partial(kernel_scorer, X, stretch), settings.C, split)}


@configurable
class SVMClassifier(Classifier):
    """A support vector machine with an RBF kernel. It keeps the training rows.

    Parameters
    ----------
    learner
        The kernel's `gamma`, the values of `C` whose fits are averaged, and `relevance`.

    `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = SVMClassifier().set_params(learner__gamma=1.0).fit(X, y)
    """

    learner: SVM = default(SVM())
    scores_against_rows: ClassVar[bool] = True

    about = (
        "Draws a smooth boundary between the classes, and judges by which side of it a patient lies on, "
        "and how far."
    )
    family = "simple"
    search_space = {"learner": {"gamma": log_scale(0.02, 4)}}

    def steps(self) -> tuple[Step, ...]:
        return (Step("svm", fit_svm, self.learner, per_subject=True),)

    def scorer(self, rows: np.ndarray | None, *states: Any) -> Scorer:
        assert rows is not None
        return kernel_scorer(rows, states[0]["stretch"], states[0])


@configurable
class WeightedSVMClassifier(SVMClassifier):
    """An SVM with relevant features stretched, so that a few strong ones are not drowned by the rest.

    Parameters
    ----------
    learner
        The kernel's `gamma`, the values of `C` whose fits are averaged, and `relevance`.

    `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = WeightedSVMClassifier().set_params(learner__relevance=2.0).fit(X, y)
    """

    learner: SVM = default(SVM(relevance=1.0, C=(2.0,)))

    about = (
        "Draws a smooth boundary between the classes, giving more say"
        " to the measures that differ most between them."
    )
