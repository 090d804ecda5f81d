"""What a study minimises, and the piece of a trial that a worker does: one inner split."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch

from adml.errors import FitError, UserError
from adml.evaluation.distances import MAX_CLASS_ROWS, MIN_CLASS_ROWS, class_distances
from adml.evaluation.metrics import SMALLEST_PROBABILITY, auc
from adml.methods.graph_fusion import generator
from adml.models import blending
from adml.models.base import Classifier
from adml.models.runtime import limited
from adml.models.state import State
from adml.models.steps import Cache, Step, TrainingData, in_order

BLOCKS = 20  # trials are compared block by block, so that no subject's own loss is stored


@dataclass(frozen=True)
class Score:
    """A trial's standing after some inner splits. It steers the search, and is no estimate of performance."""

    blocks: list[float]  # losses, on the same subjects in every trial of a study
    concordance: float | None = None  # the area under the ROC curve of those inner predictions

    @property
    def loss(self) -> float:
        return float(np.mean(self.blocks))

    def clearly_beats(self, other: "Score") -> bool:
        """Whether the loss is lower by more than one standard error of the paired difference."""
        gain = np.subtract(other.blocks, self.blocks)
        return len(gain) > 1 and bool(gain.mean() > gain.std(ddof=1) / np.sqrt(len(gain)))


class Objective(Protocol):
    kind: str  # of the result that the chosen settings are for

    def steps(self, model: Classifier) -> list[Step]: ...

    def measure(self, model: Classifier, data: TrainingData, index: int, cache: Cache) -> Any:
        """What one inner split's validation rows say."""

    def score(self, measured: Sequence[Any]) -> Score: ...


class CalibratedLoss:
    """Log loss after the calibration that the model itself gets, so overconfidence is not held against it."""

    kind = "classifier"

    def steps(self, model: Classifier) -> list[Step]:
        return model.outputs()

    def measure(self, model: Classifier, data: TrainingData, index: int, cache: Cache) -> Any:
        return model.held_out(data, index, cache), data.split(index).validation.y

    def score(self, measured: Sequence[Any]) -> Score:
        logits = np.concatenate([logits for logits, _ in measured], axis=1)
        y = np.concatenate([y for _, y in measured])
        p = blending.probabilities(logits, blending.fit(logits, y))
        losses = -np.log(p[np.arange(len(y)), y].clip(SMALLEST_PROBABILITY))
        n_blocks = min(BLOCKS, len(y))
        blocks = np.bincount(np.arange(len(y)) % n_blocks, losses) * n_blocks / len(y)
        return Score(blocks.tolist(), auc(y, p))


class HeldOutDistance:
    """The squared MMD between synthetic and validation subjects, class by class."""

    kind = "generator"

    def steps(self, model: Classifier) -> list[Step]:
        return [step for step in in_order(model.outputs()) if step.name == "generator"]

    def measure(self, model: Classifier, data: TrainingData, index: int, cache: Cache) -> Any:
        split, made = data.split(index), data.states(self.steps(model), index, cache)[0]
        raw, y = generator.sample(made, MAX_CLASS_ROWS * split.n_classes, split.seed, split.device)
        raw = generator.with_blanks(raw, y, split.train, np.random.default_rng(split.seed))
        held_out, synthetic = (split.validation.X, split.validation.y), (data.table.transform(raw), y)
        found = class_distances(*held_out, *synthetic, split.train.X, split.train.y, range(split.n_classes))
        if not found:
            raise UserError(
                f"A distance needs {MIN_CLASS_ROWS} validation rows of a class. Lower bagging.splits."
            )
        return [value for name, value in found.items() if name.startswith("mmd/")]

    def score(self, measured: Sequence[Any]) -> Score:
        return Score([value for split in measured for value in split])


@dataclass(frozen=True)
class Reply:
    measured: Any = None
    failure: str | None = None
    n_splits: int = 0
    fitted: dict[str, tuple[State, float]] = field(default_factory=dict)  # step key -> state, seconds


@dataclass(frozen=True)
class InnerFit:
    """One inner split of one trial. It holds training subjects only."""

    objective: Objective
    model: Classifier
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray
    root: str
    index: int
    known: dict[str, State]  # step key -> its state for this split

    def run(self) -> Reply:
        fitted: dict[str, tuple[State, float]] = {}
        steps = self.objective.steps(self.model)
        # A cache is read by position, and the other splits' places are never looked at.
        cache: Cache = {step.key(self.root): [{}] * self.index for step in in_order(steps)}
        for key, state in self.known.items():
            cache[key].append(state)
        try:
            with limited(self.model.threads):
                data = self.model.prepare(self.X, self.y, self.groups).require_root(self.root)
                for step in in_order(steps, lambda step: step.key(self.root) in self.known):
                    start = time.perf_counter()
                    state = data.states([step], self.index, cache)[0]
                    fitted[step.key(self.root)] = state, time.perf_counter() - start
                measured = self.objective.measure(self.model, data, self.index, cache)
        except FitError as error:
            return Reply(failure=str(error), fitted=fitted)
        except (MemoryError, RuntimeError) as error:
            # On a CPU, torch reports it as a plain RuntimeError.
            if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "CPUAllocator" not in str(
                error
            ):
                raise
            return Reply(failure="Out of memory.", fitted=fitted)
        return Reply(measured, None, len(data.indices), fitted)
