"""A method is a chain of pure steps, each fitted once per inner split and found again by its key."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from adml.errors import UserError
from adml.models.keys import digest
from adml.models.preprocessing.preprocessor import Preprocessor
from adml.models.runtime import resolve_device, seeded
from adml.models.settings import Settings
from adml.models.state import State

Cache = dict[str, list[State]]  # step key -> its state for each inner split, in order


@dataclass(frozen=True)
class Rows:
    raw: np.ndarray  # (rows, columns): see Preprocessor.encode
    X: np.ndarray  # (rows, features): see Preprocessor.transform
    y: np.ndarray  # (rows,) class positions

    def __getitem__(self, index: np.ndarray) -> "Rows":
        return Rows(self.raw[index], self.X[index], self.y[index])


@dataclass(frozen=True)
class Split:
    """All that a step may see. `validation` is for early stopping and choosing regularisation."""

    table: Preprocessor
    train: Rows
    validation: Rows
    n_classes: int
    seed: int
    device: str

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)


@dataclass(frozen=True)
class Step:
    """`fit(split, settings, *states of needs)` returns a state, and depends on nothing else.

    A state's "curves" (name -> values per epoch) and "metrics" (name -> number) are logged.
    A state never holds feature rows; `per_subject` marks one with other values for each subject.
    """

    name: str
    fit: Callable[..., State]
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

    def state(self, root: str, index: int, split: Split, known: Cache) -> State:
        """The state for inner split `index`: from `known`, or else fitted and added to it."""
        states = known.setdefault(self.key(root), [])
        if len(states) <= index:
            upstream = [step.state(root, index, split, known) for step in self.needs]
            seed = int(digest(split.seed, self.name), 16) % 2**31
            with seeded(seed, resolve_device(split.device)):
                states.append(self.fit(replace(split, seed=seed), self.settings, *upstream))
        return states[index]


def in_order(steps: Iterable[Step], have: Callable[[Step], bool] = lambda step: False) -> list[Step]:
    """What must be fitted to get `steps`, upstream first, each once. A step at hand needs nothing."""
    found: dict[str, Step] = {}
    for step in steps:
        if not have(step):
            found |= {earlier.key(""): earlier for earlier in (*in_order(step.needs, have), step)}
    return list(found.values())


@dataclass(frozen=True)
class TrainingData:
    """Training data, ready for steps."""

    root: str
    table: Preprocessor
    classes: np.ndarray
    rows: Rows
    indices: list[tuple[np.ndarray, np.ndarray]]  # train and validation rows of each inner split
    seed: int
    device: str
    width: int  # how many columns X had

    def require_root(self, planned: str) -> "TrainingData":
        """For a worker: refuse to fit under keys that the driver did not plan."""
        if self.root != planned:
            raise UserError(
                "A worker differs from the driver in its adml code or its device. Install the same adml "
                "everywhere, and choose the workers' device with --device."
            )
        return self

    def split(self, index: int) -> Split:
        train, validation = (self.rows[part] for part in self.indices[index])
        return Split(self.table, train, validation, len(self.classes), self.seed * 100 + index, self.device)

    def states(self, steps: Sequence[Step], index: int, cache: Cache) -> list[State]:
        split = self.split(index)
        return [step.state(self.root, index, split, cache) for step in steps]
