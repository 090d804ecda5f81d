"""The tabular baselines. scikit-learn fits them; their states are arrays that `scorer` reads."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.special import log_softmax, softmax
from sklearn import ensemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from adml.models import trees
from adml.models.base import Classifier, Scorer
from adml.models.relevance import relevance
from adml.models.settings import Count, NonNegative, Positive, Settings, default
from adml.models.state import State
from adml.models.steps import Split, Step

Fraction = Annotated[float, Field(gt=0, le=1)]
Path = Annotated[tuple[Positive, ...], Field(min_length=1)]
TEMPER = 0.5
KERNEL_BYTES = 2**30


def scorer(state: State, rows: np.ndarray | None) -> Scorer:
    """For any of these learners. Only the SVM needs its training `rows`."""
    if "roots" in state:
        sums = partial(trees.leaf_sum, state)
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


def _along_path(fit: Callable[[float], State], path: Sequence[float], split: Split) -> State:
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

    return _along_path(at, settings.C, split)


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

    return _along_path(at, settings.C, split)


@dataclass(kw_only=True, repr=False, eq=False)
class Boosting(Settings):
    rounds: Count = 400
    lr: Positive = 0.06
    depth: Count = 3
    leaf_size: Count = 10
    feature_share: Fraction = 0.3
    patience: Count = 30


def fit_boosting(split: Split, settings: Boosting) -> State:
    model = ensemble.HistGradientBoostingClassifier(
        max_iter=settings.rounds,
        learning_rate=settings.lr,
        max_depth=settings.depth,
        min_samples_leaf=max(1, min(settings.leaf_size, len(split.train.y) // 6)),
        max_features=settings.feature_share,
        max_bins=32,
        early_stopping=True,
        n_iter_no_change=settings.patience,
        random_state=split.seed,
    ).fit(split.train.X, split.train.y, X_val=split.validation.X, y_val=split.validation.y)
    curves = {"loss": (-model.train_score_).tolist(), "validation_loss": (-model.validation_score_).tolist()}
    return trees.from_boosting(model) | {"votes": False, "curves": curves}


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTrees(Settings):
    trees: Count = 60
    depth: Count = 12
    leaf_size: Count = 3
    feature_share: Fraction = 0.6
    rows: Count = 3000  # of a larger cohort, each tree draws this many


def fit_extra_trees(split: Split, settings: ExtraTrees) -> State:
    large = len(split.train.y) > settings.rows
    model = ensemble.ExtraTreesClassifier(
        settings.trees,
        max_depth=settings.depth,
        min_samples_leaf=settings.leaf_size,
        max_features=settings.feature_share,
        bootstrap=large,
        max_samples=settings.rows if large else None,
        random_state=split.seed,
    )
    return trees.from_forest(model.fit(split.train.X, split.train.y)) | {"votes": True}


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


@dataclass(kw_only=True, repr=False, eq=False)
class BoostingClassifier(_Tabular):
    """Histogram gradient boosting."""

    learner: Boosting = default(Boosting())

    def steps(self) -> tuple[Step, ...]:
        return (Step("boosting", fit_boosting, self.learner),)


@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTreesClassifier(_Tabular):
    """Extremely randomised trees."""

    learner: ExtraTrees = default(ExtraTrees())

    def steps(self) -> tuple[Step, ...]:
        return (Step("extra_trees", fit_extra_trees, self.learner),)


@dataclass(kw_only=True, repr=False, eq=False)
class MajorityClassifier(_Tabular):
    """The training class frequencies, for everyone."""

    decide: Literal["balanced", "likeliest", "threshold"] = "likeliest"  # weighed equally, all classes tie

    def steps(self) -> tuple[Step, ...]:
        return (Step("majority", fit_majority, Settings()),)
