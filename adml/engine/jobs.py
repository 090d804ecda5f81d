"""What a worker does: one model on one fold. Data and states go in, states and an outcome come out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from adml.methods.graph_fusion.generator import TabularDiffusion
from adml.models.base import Classifier
from adml.models.runtime import limited
from adml.models.state import State
from adml.models.steps import Cache, Step, TrainingData, in_order


@dataclass(frozen=True)
class Subjects:
    """Rows without their ids. `y` holds class positions."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True)
class Fit:
    """A model's steps, fitted on one fold's training subjects, and that fold's test subjects."""

    model: Classifier
    data: TrainingData
    cache: Cache
    test: Subjects  # empty for the fit on all subjects
    classes: Sequence[str]

    def states(self, step: Step) -> list[State]:
        """The step's state for each inner split."""
        return [self.data.states([step], index, self.cache)[0] for index in range(len(self.data.indices))]

    def classifier(self) -> Classifier:
        return self.model.fit_prepared(self.data, self.cache)

    def generator(self) -> TabularDiffusion:
        step = named(self.model, "generator")
        assert step is not None
        return TabularDiffusion().restore(self.data.table, self.data.classes, self.states(step))


def named(model: Classifier, name: str) -> Step | None:
    """The model's step of that name, such as "generator" or "encoders"."""
    return next((step for step in in_order(model.outputs()) if step.name == name), None)


@dataclass(frozen=True)
class Job:
    label: str
    model: Classifier
    fold: int  # position in `Experiment.folds`; one past the end is the fit on all subjects
    steps: Sequence[Step]  # those whose states `work` uses; stored ones are handed over, others are fitted
    work: Callable[[Fit], Any]  # a module-level function, or a partial of one


@dataclass(frozen=True)
class Done:
    fitted: Cache  # only what the job was not handed
    seconds: dict[str, float]  # by step key
    outcome: Any


def run(job: Job, train: Subjects, test: Subjects, classes: Sequence[str], known: Cache, root: str) -> Done:
    with limited(job.model.threads):
        model = job.model.updated({})
        data = model.prepare(train.X, train.y, train.groups).require_root(root)
        fit = Fit(model, data, dict(known), test, classes)
        seconds = {}
        for step in in_order(job.steps, lambda step: step.key(root) in known):
            start = time.perf_counter()
            fit.states(step)
            seconds[step.key(root)] = time.perf_counter() - start
        outcome = job.work(fit)
    return Done({key: fit.cache[key] for key in seconds}, seconds, outcome)


def mean_metrics(states: Sequence[State]) -> dict[str, float]:
    """The mean of each number under "metrics", over the states that have it."""
    found = [s.get("metrics", {}) for s in states]
    return {
        name: float(np.mean([m[name] for m in found if name in m]))
        for name in dict.fromkeys(n for m in found for n in m)
    }


def mean_curves(states: Sequence[State]) -> dict[str, list[float]]:
    """The mean of each curve. One that stopped early keeps its last value."""
    means = {}
    for name in states[0].get("curves", {}):
        curves = [s["curves"][name] for s in states]
        longest = max(map(len, curves))
        means[name] = np.mean(
            [np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], 0
        ).tolist()
    return means
