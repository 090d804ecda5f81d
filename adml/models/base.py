"""The wrapper that all methods share: inner splits, bagging, calibration and the threshold."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from adml.data.building.labels import reference_class
from adml.data.layout import Layout
from adml.data.splits import inner_splits, merge_identical
from adml.errors import FitError, UserError
from adml.evaluation.metrics import threshold_at_specificity
from adml.models import blending
from adml.models.keys import digest, root_of, rows_digest, source_digest
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor, as_frame
from adml.models.runtime import CHUNK, Scorer, chunked, limited, resolve_device, seeded
from adml.models.settings import Count, Settings, Share, default
from adml.models.state import State
from adml.models.steps import Cache, Rows, Step, TrainingData


@dataclass(kw_only=True, repr=False, eq=False)
class Bagging(Settings):
    # Departs from the papers, which hold out one validation share: with several splits every
    # subject trains, and every subject helps to calibrate.
    splits: Count = 5
    share: Share = 0.2  # held out when there is one split


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(Settings):
    """Learns from a DataFrame with blanks and text columns."""

    layout: Layout | None = None  # by default, one modality of all columns
    keep: Sequence[str] = ()  # modalities, domains or columns
    drop: Sequence[str] = ()
    preprocessing: Preprocessing = default(Preprocessing())
    bagging: Bagging = default(Bagging())
    random_state: int | None = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Count = 1

    def layout_for(self, frame: pd.DataFrame) -> Layout:
        return (self.layout or Layout.flat(frame.columns)).select(self.keep, self.drop)

    def setup(self, layout: Layout) -> str:
        """A hash of what all steps depend on."""
        shared = [asdict(layout), self.preprocessing.to_dict(), self.bagging.to_dict(), self.random_state]
        return digest(shared, self._device(), self.threads, source_digest("data", "nn", "models", "methods"))

    def prepare(self, X: Any, y: Any, groups: Any = None) -> TrainingData:
        self.check()
        frame, labels = as_frame(X), np.asarray(y)
        frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")  # for messages, after sorting
        if labels.shape != (len(frame),):
            raise UserError(f"X has {len(frame)} rows, but y has the shape {labels.shape}.")
        if pd.isna(labels).any():
            raise UserError("y has blanks. Drop the rows that have no label.")
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise UserError("y has only one class; at least two are needed.")
        if labels.dtype.kind == "f" and (classes % 1).any():
            raise UserError("y is continuous. Turn it into classes first.")
        layout = self.layout_for(frame)
        root = root_of(rows_digest(frame, labels, groups), self.setup(layout))
        # Sorting by content makes the fit independent of the order of rows.
        used = frame[frame.columns.intersection(layout.columns).sort_values()]
        order = np.lexsort((codes, pd.util.hash_pandas_object(used, index=False)))
        frame, codes = frame.iloc[order], codes[order]
        people = merge_identical(frame.drop(columns=layout.site or [], errors="ignore"), _take(groups, order))
        table = Preprocessor.fit(frame, layout, self.preprocessing)
        raw = table.encode(frame)
        seed = np.random.default_rng().integers(2**24) if self.random_state is None else self.random_state
        indices = inner_splits(
            codes,
            pd.factorize(people)[0],
            n_splits=self.bagging.splits,
            validation_share=self.bagging.share,
            seed=int(seed),
        )
        rows = Rows(raw, table.transform(raw), codes)
        return TrainingData(root, table, classes, rows, indices, int(seed), self._device(), frame.shape[1])

    def _device(self) -> str:
        """A GPU is not looked for until a step is fitted: a machine without a GPU may plan or reuse."""
        return resolve_device(self.device) if self.device == "auto" else self.device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):
    """Fits a method's steps once per inner split, averages their logits and calibrates them.

    A method supplies `steps` and `scorer`. `threshold_` is on the risk of any class but
    the reference, which is the first in `classes_` unless its name says otherwise, as CN does beside AD.
    """

    calibrate: bool = True  # Departs from the papers, which use the network's probabilities as they are.
    specificity: Share = 0.9  # `threshold_` reaches this on held-out training subjects
    # Departs from the papers, which take the likeliest class: that all but ignores a rare one. "balanced"
    # takes the class whose probability is highest relative to its share of the training rows.
    decide: Literal["balanced", "likeliest", "threshold"] = "balanced"

    scores_against_rows: ClassVar[bool] = False  # whether `scorer` needs the training rows

    def steps(self) -> tuple[Step, ...]:
        """The steps whose states `scorer` takes."""
        raise NotImplementedError

    def scorer(self, rows: np.ndarray | None, *states: State) -> Scorer:
        """Rebuild one member on the CPU. `rows` is its training matrix, if `scores_against_rows`."""
        raise NotImplementedError

    def parts(self) -> Sequence["Classifier"]:
        """The methods whose logits are blended."""
        return (self,)

    def outputs(self) -> list[Step]:
        return [step for part in self.parts() for step in part.steps()]

    @property
    def holds_rows(self) -> bool:
        """Whether the fitted model keeps training subjects' rows."""
        return self.preprocessing.imputation == "knn" or any(p.scores_against_rows for p in self.parts())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each row's person; a person's rows never straddle an inner split."""
        with limited(self.threads):
            return self.fit_prepared(self.prepare(X, y, groups), {})

    def fit_prepared(self, data: TrainingData, cache: Cache) -> Self:
        """Fit, taking the steps that are in `cache` and adding to it those that are not."""
        n_splits = len(data.indices)
        logits = np.concatenate([self.held_out(data, i, cache) for i in range(n_splits)], axis=1)
        y = data.rows.y[np.concatenate([validation for _, validation in data.indices])]
        blend = blending.uncalibrated(len(logits), len(data.classes))
        blend = blending.fit(logits, y) if self.calibrate else blend
        p, reference = blending.probabilities(logits, blend), reference_class(data.classes.tolist())
        state = {
            "table": data.table.state,
            "classes": data.classes.tolist(),
            "members": [data.states(self.outputs(), i, cache) for i in range(n_splits)],
            "calibration": blend,
            "reference": reference,
            "shares": np.bincount(data.rows.y) / len(data.rows.y),
            "threshold": threshold_at_specificity(y != reference, p[:, [reference]], self.specificity),
            "width": data.width,
        }
        if any(part.scores_against_rows for part in self.parts()):
            state |= {"rows": data.rows.X, "member_rows": [train for train, _ in data.indices]}
        return self.restore(state)

    def held_out(self, data: TrainingData, index: int, cache: Cache) -> np.ndarray:
        """Fit one inner split. Returns its validation rows' logits, (parts, rows, classes)."""
        split = data.split(index)
        scorers = self._scorers(split.train.X, data.states(self.outputs(), index, cache))
        return _logits(scorers, split.validation.X)

    def restore(self, state: State) -> Self:
        """Become the model that `state_` describes."""
        self.state_ = state
        self.table_ = Preprocessor(state["table"])
        self.classes_ = np.array(state["classes"])
        self.threshold_: float = state["threshold"]
        self.feature_names_in_ = np.array(self.table_.inputs, dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        self._members: list[list[Scorer]] = []
        return self

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        """Class probabilities for a raw matrix from `table_.encode`."""
        state = self.state_
        self._members = self._members or [
            self._scorers(state["rows"][state["member_rows"][i]] if "rows" in state else None, states)
            for i, states in enumerate(state["members"])
        ]
        X = self.table_.transform(raw)

        def mean_logits(part: np.ndarray) -> np.ndarray:
            return np.mean([_logits(scorers, part) for scorers in self._members], axis=0)

        # A thread takes a chunk at a time: torch's and numpy's own pools would spin against each other.
        chunks = np.split(X, range(CHUNK, len(X), CHUNK))
        with ThreadPoolExecutor(torch.get_num_threads()) as threads, limited(1):
            logits = list((threads.map if len(chunks) > 1 else map)(mean_logits, chunks))
        return blending.probabilities(np.concatenate(logits, axis=1), state["calibration"])

    def decisions(self, p: np.ndarray) -> np.ndarray:
        """Class positions for these probabilities."""
        if self.decide == "likeliest":
            return p.argmax(1)
        if self.decide == "balanced":
            return (p / self.state_["shares"]).argmax(1)
        reference = self.state_["reference"]
        affected = np.where(np.arange(p.shape[1]) == reference, -1, p).argmax(1)
        return np.where(self.above_threshold(p), affected, reference)

    def above_threshold(self, p: np.ndarray) -> np.ndarray:
        """Which rows screen positive."""
        return 1 - p[:, self.state_["reference"]] >= self.threshold_

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame) and frame.shape[1] != self.state_["width"]:
            raise UserError(
                f"X has {frame.shape[1]} columns, but the model was fitted on {self.state_['width']}."
            )
        raw = self.table_.encode(frame)
        if (empty := np.flatnonzero(np.isnan(raw).all(1))).size:
            raise UserError(f"Row {empty[0] + 1} has no known value, so it has no probability. Leave it out.")
        return self.probabilities(raw) if len(raw) else np.empty((0, len(self.classes_)))

    def predict(self, X: Any) -> np.ndarray:
        p = self.predict_proba(X)
        return self.classes_[self.decisions(p)]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_members": []}  # closures are rebuilt on first use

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
