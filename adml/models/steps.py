"""A method is a chain of pure steps, each fitted once per inner split and found again by its key."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from adml.models.keys import digest
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.rows import ExtraRows, Rows
from adml.models.runtime import seeded
from adml.models.settings import Settings
from adml.models.state import State
from adml.models.target import Target
from adml.nn.device import memory_for, resolve_device

Cache = dict[str, dict[int, State]]  # step key -> inner split -> its state


@dataclass(frozen=True)
class Split:
    """All that a step may see. `validation` is for early stopping and choosing regularisation."""

    preprocessor: Preprocessor
    train: Rows
    validation: Rows
    target: Target
    seed: int
    wanted_device: str
    extra: ExtraRows

    @property
    def device(self) -> str:
        """Where networks train, "cpu" or "cuda". A step that never asks leaves the GPU unopened."""
        return resolve_device(self.wanted_device)

    @property
    def n_classes(self) -> int:
        return self.target.n_outputs

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)


@dataclass(frozen=True)
class Step:
    """`fit(split, settings, *states of needs)` returns a state, and depends on nothing else.

    A state's "curves" (name -> values per epoch) and "metrics" (name -> number) are logged.
    A state never holds feature rows; `per_subject` marks one with other values for each subject.
    """

    name: str
    fit: Callable[..., Any]
    settings: Settings
    needs: tuple["Step", ...] = ()
    per_subject: bool = False

    @cached_property
    def _recipe(self) -> str:
        function = getattr(self.fit, "func", self.fit)  # a partial may bind the step's name, and no more
        return digest(
            self.name,
            function.__module__,
            function.__qualname__,
            self.settings.to_dict(),
            [step._recipe for step in self.needs],
        )

    def key(self, root: str) -> str:
        return digest(root, self._recipe)

    def surprise(self, metrics: Mapping[str, float]) -> str:
        """See `Settings.surprise`. `metrics` are a model's, in which the step's own start with its name."""
        start = f"{self.name}/"
        return self.settings.surprise(
            {k.removeprefix(start): v for k, v in metrics.items() if k.startswith(start)}
        )

    def state(self, root: str, index: int, split: Split, known: Cache) -> State:
        """The state for inner split `index`: from `known`, or else fitted and added to it."""
        states = known.setdefault(self.key(root), {})
        if index not in states:
            upstream = [step.state(root, index, split, known) for step in self.needs]
            seed = int(digest(split.seed, self.name), 16) % 2**31
            with seeded(seed, split.wanted_device), memory_for(f"the step '{self.name}'"):
                states[index] = self.fit(replace(split, seed=seed), self.settings, *upstream)
        return states[index]


def in_order(steps: Iterable[Step], have: Callable[[Step], bool] = lambda step: False) -> list[Step]:
    """What must be fitted to get `steps`, upstream first, each once. A step at hand needs nothing."""
    by_key: dict[str, Step] = {}
    for step in steps:
        if not have(step):
            by_key |= {earlier.key(""): earlier for earlier in (*in_order(step.needs, have), step)}
    return list(by_key.values())


def mean_metrics(states: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """The mean of each number under "metrics", over the states that have it."""
    logged = [state.get("metrics", {}) for state in states]
    names = dict.fromkeys(name for metrics in logged for name in metrics)
    return {name: float(np.mean([each[name] for each in logged if name in each])) for name in names}


def mean_curves(states: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """The mean of each curve. One that stopped early keeps its last value."""
    means = {}
    for name in states[0].get("curves", {}):
        curves = [s["curves"][name] for s in states]
        longest = max(map(len, curves))
        means[name] = np.mean(
            [np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], 0
        ).tolist()
    return means
