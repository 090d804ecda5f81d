"""The wrapper that all methods share: inner splits, bagging, calibration and the threshold."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, ClassVar, Literal, NotRequired, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from adml.data.layout import Layout
from adml.data.splits import inner_splits, merge_identical
from adml.errors import FitError, UserError
from adml.models.keys import digest, root_of, rows_digest, source_digest
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor, PreprocessorState, as_frame
from adml.models.products import Product
from adml.models.runtime import CHUNK, Scorer, chunked, limited, resolve_device, seeded
from adml.models.settings import Count, Settings, Share, configurable, default
from adml.models.state import State
from adml.models.steps import Cache, Rows, Step, in_order
from adml.models.target import Decide, DecisionRule, Target
from adml.models.training_data import TrainingData

Family = Literal["fusion", "network", "simple"]


@configurable
class Bagging(Settings):
    """The inner splits. A model is the average of one member for each.

    Parameters
    ----------
    splits
        How many. Departs from the papers, which hold out one validation share: with several splits every
        subject trains, and every subject helps to calibrate.
    share
        What is held out when there is one split.
    """

    splits: Count = 5
    share: Share = 0.2

    def in_words(self) -> str:
        if self.splits == 1:
            return f"{self.share:.0%} of the training subjects were held out for inner validation."
        return (
            f"Each step was fitted {self.splits} times, each time with another part of the training subjects "
            "held out for inner validation, and the fits were averaged."
        )


class ClassifierState(DecisionRule):
    table: PreprocessorState
    classes: list[Any]
    reference: int
    members: list[list[State]]  # for each inner split, the state of each of `outputs`
    columns: list[str]  # of X, in its order
    rows: NotRequired[np.ndarray]  # the model matrix, where a part `scores_against_rows`
    member_rows: NotRequired[list[np.ndarray]]  # each member's positions in it


@configurable
class Estimator(Settings):
    """Learns from a DataFrame with blanks and text columns.

    Parameters
    ----------
    layout
        The columns' modalities and graphs, such as `cohort.layout`. By default, one modality of all columns.
    keep, drop
        Modalities, domains or columns to use alone, or to leave out. One that ends in ? may be absent.
    preprocessing, bagging
        Groups of settings. Change one with `set_params(bagging__splits=3)`.
    random_state
        The seed.
    device
        Where networks train. They always predict on the CPU.
    n_jobs
        How many processes `fit` trains members in; -1 for one on each core. Results do not depend on it.
    threads
        Of each process. Results on a CPU do depend on it.
    """

    layout: Layout | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    preprocessing: Preprocessing = default(Preprocessing())
    bagging: Bagging = default(Bagging())
    random_state: int | None = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    n_jobs: int | None = None
    threads: Count = 1

    def layout_for(self, frame: pd.DataFrame) -> Layout:
        return (self.layout or Layout.flat(frame.columns)).select(self.keep, self.drop)

    def setup(self, layout: Layout) -> str:
        """A hash of what all steps depend on."""
        shared = [asdict(layout), self.preprocessing.to_dict(), self.bagging.to_dict(), self.random_state]
        return digest(shared, self._device(), self.threads, source_digest("data", "nn", "models", "methods"))

    def prepare(self, X: Any, y: Any, groups: Any = None) -> TrainingData:
        """Check, preprocess and split the training rows."""
        self.check()
        if y is None:
            raise UserError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame, labels = as_frame(X), np.asarray(y)
        labels = column_or_1d(labels, warn=True) if labels.shape[1:] == (1,) else labels
        frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")  # for messages, after sorting
        if labels.shape != (len(frame),):
            raise UserError(f"X has {len(frame)} rows, but y has the shape {labels.shape}.")
        target, layout = Target.of(labels), self.layout_for(frame)
        codes, root = target.encode(labels), root_of(rows_digest(frame, labels, groups), self.setup(layout))
        # Sorting by content makes the fit independent of the order of rows.
        used = frame[frame.columns.intersection(layout.columns).sort_values()]
        order = np.lexsort((codes, pd.util.hash_pandas_object(used, index=False)))
        frame, codes = frame.iloc[order], codes[order]
        people = merge_identical(frame.drop(columns=layout.site or [], errors="ignore"), _take(groups, order))
        preprocessor = Preprocessor.fit(frame, layout, self.preprocessing)
        raw = preprocessor.encode(frame)
        seed = int(
            np.random.default_rng().integers(2**24) if self.random_state is None else self.random_state
        )
        indices = inner_splits(
            target.strata(codes),
            pd.factorize(people)[0],
            n_splits=self.bagging.splits,
            validation_share=self.bagging.share,
            seed=seed,
        )
        rows = Rows(raw, preprocessor.transform(raw), codes)
        return TrainingData(root, preprocessor, target, rows, indices, seed, self._device(), list(frame))

    def _device(self) -> str:
        """A GPU is not looked for until a step is fitted: a machine without a GPU may plan or reuse."""
        return resolve_device(self.device) if self.device == "auto" else self.device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@configurable
class Classifier(ClassifierMixin, Estimator):
    """Fits a method's steps once per inner split, averages their logits and calibrates them.

    A method supplies `steps` and `scorer`, and may declare its `family`, `search_space` and `products`.

    Parameters
    ----------
    calibrate
        Whether to fit a slope and a bias on held-out logits. Departs from the papers, which do not.
    specificity
        The share of held-out reference subjects whose risk stays below `threshold_`.
    decide
        "balanced" picks the class whose probability is highest relative to its share of the training rows.
        Departs from the papers' "likeliest", which all but ignores a rare class. "threshold" screens.

    `Estimator` describes the other parameters.

    Attributes
    ----------
    classes_
        The labels, sorted, in the order of `predict_proba`'s columns.
    threshold_
        On the risk of any class but the reference, which is the first unless its name says otherwise.
    """

    calibrate: bool = True
    specificity: Share = 0.9
    decide: Decide = "balanced"

    family: ClassVar[Family] = "network"  # fusion models may be promoted; simple ones are the bar to clear
    stage: ClassVar[str] = "baselines"  # the entry point that trains it
    about: ClassVar[str] = ""  # a sentence or two that a clinician can follow
    search_space: ClassVar[dict[str, Any]] = {}  # as under `spaces` in a pipeline file
    scores_against_rows: ClassVar[bool] = False  # whether `scorer` needs the training rows

    def steps(self) -> tuple[Step, ...]:
        """The steps whose states `scorer` takes."""
        raise NotImplementedError

    def scorer(self, rows: np.ndarray | None, *states: Any) -> Scorer:
        """Rebuild one member on the CPU. `rows` is its training matrix, if `scores_against_rows`."""
        raise NotImplementedError

    def products(self) -> list[Product]:
        """What it makes on the way to a classifier, upstream first."""
        return []

    def parts(self) -> Sequence["Classifier"]:
        """The methods whose logits are blended."""
        return (self,)

    def in_words(self) -> str:
        """What it does around its steps, for the report's methods text."""
        calibrated = "a calibration slope and intercept, and " * self.calibrate
        return (
            f"{self.preprocessing.in_words()} {self.bagging.in_words()} The inner validation subjects gave "
            f"{calibrated}a screening threshold for {100 * self.specificity:g}% specificity."
        )

    def in_plain_words(self) -> str:
        """Its class's own `about`, or else the start of its docstring."""
        own = vars(type(self))
        return own.get("about") or (own.get("__doc__") or "").strip().partition("\n")[0]

    def import_path(self) -> str:
        return f"{type(self).__module__}:{type(self).__qualname__}"

    def code(self) -> list[Any]:
        """The classes and functions that define it. A change to their packages makes its steps new."""
        functions = [getattr(step.fit, "func", step.fit) for step in in_order(self.outputs())]
        return [
            type(self),
            *functions,
            *(c for part in self.parts() if part is not self for c in part.code()),
        ]

    def outputs(self) -> list[Step]:
        """The steps of all its parts."""
        return [step for part in self.parts() for step in part.steps()]

    @property
    def holds_rows(self) -> bool:
        """Whether the fitted model keeps training subjects' rows."""
        return self.preprocessing.imputation == "knn" or self._scores_against_rows()

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each row's person; a person's rows never straddle an inner split."""
        with limited(self.threads):
            data = self.prepare(X, y, groups)
        cache = data.fit_members(self.outputs(), self.n_jobs, self.threads)
        with limited(self.threads):
            return self.fit_prepared(data, cache)

    def fit_prepared(self, data: TrainingData, cache: Cache) -> Self:
        """Fit, taking the steps that are in `cache` and adding to it those that are not."""
        splits, target = range(len(data.indices)), data.target
        logits = np.concatenate([self.held_out(data, i, cache) for i in splits], axis=1)
        y = data.rows.y[np.concatenate([validation for _, validation in data.indices])]
        state: ClassifierState = {
            "table": data.preprocessor.state,
            "classes": target.classes.tolist(),
            "reference": target.reference,
            "members": [data.states(self.outputs(), i, cache) for i in splits],
            "columns": data.columns,
            **target.fit_rule(logits, y, data.rows.y, calibrate=self.calibrate, specificity=self.specificity),
        }
        if self._scores_against_rows():
            state["rows"], state["member_rows"] = data.rows.X, [train for train, _ in data.indices]
        return self.restore(state)

    def held_out(self, data: TrainingData, index: int, cache: Cache) -> np.ndarray:
        """Fit one inner split. Returns its validation rows' logits, (parts, rows, classes)."""
        split = data.split(index)
        scorers = self._scorers(split.train.X, data.states(self.outputs(), index, cache))
        return _logits(scorers, split.validation.X)

    def restore(self, state: ClassifierState) -> Self:
        """Become the model that `state_` describes."""
        self.state_ = state
        self.preprocessor_ = Preprocessor(state["table"])
        self.classes_ = np.array(state["classes"])
        self.target_ = Target(self.classes_, state["reference"])
        self.threshold_ = state["threshold"]
        self.feature_names_in_ = np.array(state["columns"], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        self._members: list[list[Scorer]] = []
        return self

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        """Class probabilities for a raw matrix from `preprocessor_.encode`."""
        state = self.state_
        if not self._members:
            self._members[:] = [
                self._scorers(
                    state["rows"][state["member_rows"][i]] if self._scores_against_rows() else None, member
                )
                for i, member in enumerate(state["members"])
            ]
        X = self.preprocessor_.transform(raw)

        def mean_logits(part: np.ndarray) -> np.ndarray:
            return np.mean([_logits(scorers, part) for scorers in self._members], axis=0)

        # A thread takes a chunk at a time: torch's and numpy's own pools would spin against each other.
        chunks = np.split(X, range(CHUNK, len(X), CHUNK))
        with ThreadPoolExecutor(torch.get_num_threads()) as threads, limited(1):
            logits = list((threads.map if len(chunks) > 1 else map)(mean_logits, chunks))
        return self.target_.probabilities(np.concatenate(logits, axis=1), state)

    def decisions(self, p: np.ndarray) -> np.ndarray:
        """Class positions for these probabilities."""
        return self.target_.decisions(p, self.state_, self.decide)

    def above_threshold(self, p: np.ndarray) -> np.ndarray:
        """Which rows screen positive."""
        return self.target_.above(p, self.threshold_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes). A DataFrame's columns are found by name, and an array's by position."""
        check_is_fitted(self)
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame) and list(frame) == list(map(str, range(frame.shape[1]))):
            if frame.shape[1] != self.n_features_in_:
                raise UserError(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame.columns = self.feature_names_in_
        raw = self.preprocessor_.encode(frame)
        if (empty := np.flatnonzero(np.isnan(raw).all(1))).size:
            raise UserError(f"Row {empty[0] + 1} has no known value, so it has no probability. Leave it out.")
        return self.probabilities(raw) if len(raw) else np.empty((0, len(self.classes_)))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's label, by the rule that `decide` names."""
        p = self.predict_proba(X)
        return self.classes_[self.decisions(p)]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_members": []}  # closures are rebuilt on first use

    def _scores_against_rows(self) -> bool:
        return any(part.scores_against_rows for part in self.parts())

    def _scorers(self, rows: np.ndarray | None, states: list[State]) -> list[Scorer]:
        remaining = iter(states)
        with seeded(0):  # building a network draws weights, which must not move the caller's stream
            return [
                part.scorer(
                    rows if part.scores_against_rows else None, *(next(remaining) for _ in part.steps())
                )
                for part in self.parts()
            ]


def _take(groups: Any, order: np.ndarray) -> np.ndarray | None:
    if groups is not None and len(groups) != len(order):
        raise UserError(f"X has {len(order)} rows, but groups has {len(groups)}.")
    return None if groups is None else pd.factorize(np.asarray(groups)[order], use_na_sentinel=False)[0]


def _logits(scorers: list[Scorer], X: np.ndarray) -> np.ndarray:
    logits = np.stack([chunked(score, X) for score in scorers]).astype(float)
    if not np.isfinite(logits).all():
        raise FitError("The model's scores are not finite: training diverged. Try a lower learning rate.")
    return logits
