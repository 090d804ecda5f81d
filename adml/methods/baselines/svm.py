"""Support vector machines. scikit-learn fits them, and their states are arrays."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from adml.methods.baselines.linear import Path, _Tabular, along_path
from adml.methods.relevance import relevance
from adml.models.settings import NonNegative, Positive, Settings, default
from adml.models.state import State
from adml.models.steps import Split, Step

KERNEL_BYTES = 2**30


@dataclass(kw_only=True, repr=False, eq=False)
class SVM(Settings):
    gamma: Positive = 0.5  # of the RBF kernel, times the number of features
    C: Path = (0.5, 1.5, 5.0, 15.0)
    relevance: NonNegative = 0.0  # stretch each feature by its correlation with the label, to this power


def _kernel(x: np.ndarray) -> np.ndarray:
    """In the double precision that libsvm wants, and a block at a time, so that it exists only once."""
    kernel = np.empty((len(x), len(x)))
    for rows in gen_batches(len(x), 1024):
        kernel[rows] = rbf_kernel(x[rows], x, gamma=1)
    return kernel


def fit_svm(split: Split, settings: SVM) -> State:
    X, y = split.train.X, split.train.y
    stretch = relevance(X, y, settings.relevance) * np.sqrt(settings.gamma / X.shape[1])
    # libsvm computes kernels slowly, so they are given to it while they fit in memory.
    given = 8 * len(X) ** 2 <= KERNEL_BYTES
    inputs = _kernel(X * stretch) if given else X * stretch

    def at(C: float) -> State:
        weight, bias = np.zeros((len(X), split.n_classes)), np.zeros(split.n_classes)
        for k in range(1 if split.n_classes == 2 else 0, split.n_classes):  # one against the rest
            model = SVC(C=C, kernel="precomputed" if given else "rbf", gamma=1).fit(inputs, y == k)
            # A margin of one is about two logits.
            weight[model.support_, k], bias[k] = 2 * model.dual_coef_[0], 2 * model.intercept_[0]
        return {"stretch": stretch, "weight": weight, "bias": bias}

    return along_path(at, settings.C, split)


@dataclass(kw_only=True, repr=False, eq=False)
class SVMClassifier(_Tabular):
    """A support vector machine with an RBF kernel."""

    learner: SVM = default(SVM())
    scores_against_rows: ClassVar[bool] = True

    def steps(self) -> tuple[Step, ...]:
        return (Step("svm", fit_svm, self.learner, per_subject=True),)


@dataclass(kw_only=True, repr=False, eq=False)
class WeightedSVMClassifier(SVMClassifier):
    """The same with relevant features stretched, so that a few strong ones are not drowned by the rest."""

    learner: SVM = default(SVM(relevance=1.0, C=(2.0,)))
