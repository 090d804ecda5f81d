"""Support vector machines. scikit-learn fits them, and their states are arrays."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from adml.methods.baselines.linear import LinearState, Strengths, along_path
from adml.methods.relevance import relevance
from adml.methods.synthetic.landmarks import LandmarkClassifier
from adml.models.runtime import Scorer
from adml.models.settings import NonNegative, Positive, Settings, configurable, default, log_scale
from adml.models.state import State
from adml.models.steps import Split, Step

KERNEL_BYTES = 2**30
RIDGE = 1e-3  # keeps the landmarks' weights small where some nearly coincide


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
    """Its weights are on the landmarks. With synthetic ones, `weight` goes on with `_low_orders`."""

    stretch: np.ndarray  # (features,)


def _low_orders(x: np.ndarray) -> np.ndarray:
    """The first terms of the kernel's series, exp(-|x - z|^2) = low(x) . low(z) + …: (rows, 1 + features)."""
    return np.exp(-np.square(x).sum(1, keepdims=True)) * np.c_[np.ones(len(x), x.dtype), 2**0.5 * x]


def kernel_scorer(landmarks: np.ndarray, stretch: np.ndarray, state: LinearState) -> Scorer:
    weight, low = np.split(state["weight"], [len(landmarks)])
    vectors, weight = landmarks[weight.any(1)] * stretch, weight[weight.any(1)]
    lengths = np.square(vectors).sum(1)

    def logits(X: np.ndarray) -> np.ndarray:
        x = X * stretch
        near = np.exp(2 * x @ vectors.T - lengths - np.square(x).sum(1)[:, None]) @ weight + state["bias"]
        return near + _low_orders(x) @ low if len(low) else near

    return logits


def _moved(weight: np.ndarray, rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Weights on the landmarks, and on `_low_orders`, that stand in for those on the rows.

    The low orders are kept exactly: they are sums over all rows, and in a wide table they are nearly all.
    The rest is projected onto the landmarks, as in Burges's reduced sets (1996).
    """
    used = weight.any(1)
    weight, rows, landmarks = weight[used], rows[used].astype(float), landmarks.astype(float)
    low, low_rows = _low_orders(landmarks), _low_orders(rows).T @ weight
    among = _kernel(landmarks) - low @ low.T
    among[np.diag_indices(len(among))] += RIDGE * among.diagonal().mean() + 1e-12
    moved = np.linalg.solve(among, rbf_kernel(landmarks, rows, gamma=1) @ weight - low @ low_rows)
    return np.r_[moved, low_rows - low.T @ moved]


def fit_svm(split: Split, settings: SVM, landmarks: State | None = None) -> KernelState:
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

    state = along_path(at, partial(kernel_scorer, X, stretch), settings.C, split)
    if landmarks:
        state["weight"] = _moved(state["weight"], X * stretch, landmarks["X"] * stretch)
    return {"stretch": stretch, **state}


@configurable
class SVMClassifier(LandmarkClassifier):
    """A support vector machine with an RBF kernel.

    Parameters
    ----------
    learner
        The kernel's `gamma`, the values of `C` whose fits are averaged, and `relevance`.

    `LandmarkClassifier`, `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = SVMClassifier().set_params(learner__gamma=1.0).fit(X, y)
    """

    learner: SVM = default(SVM())

    about = (
        "Draws a smooth boundary between the classes, and judges by which side of it a patient lies on, "
        "and how far."
    )
    family = "simple"
    search_space = {"learner": {"gamma": log_scale(0.02, 4)}}

    def steps(self) -> tuple[Step, ...]:
        return *self.landmark_steps(), self.step_on_landmarks("svm", fit_svm, self.learner)

    def scorer(self, rows: np.ndarray | None, *states: Any) -> Scorer:
        return kernel_scorer(self.landmark_rows(rows, states), states[-1]["stretch"], states[-1])


@configurable
class WeightedSVMClassifier(SVMClassifier):
    """An SVM with relevant features stretched, so that a few strong ones are not drowned by the rest.

    Parameters
    ----------
    learner
        The kernel's `gamma`, the values of `C` whose fits are averaged, and `relevance`.

    `LandmarkClassifier`, `Classifier` and `Estimator` describe the other parameters.

    Examples
    --------
    >>> model = WeightedSVMClassifier().set_params(learner__relevance=2.0).fit(X, y)
    """

    learner: SVM = default(SVM(relevance=1.0, C=(2.0,)))

    about = (
        "Draws a smooth boundary between the classes, giving more say"
        " to the measures that differ most between them."
    )
