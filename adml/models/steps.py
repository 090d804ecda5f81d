"""A method is a chain of pure steps, each fitted once per inner split and found again by its key."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from adml.errors import UserError
from adml.models.settings import Settings
from adml.models.state import State, digest
from adml.models.table import Table

Cache = dict[str, list[State]]  # step key -> its state for each inner split, in order


@dataclass(frozen=True)
class Rows:
    raw: np.ndarray  # (rows, columns): see Table.encode
    X: np.ndarray  # (rows, features): see Table.transform
    y: np.ndarray  # (rows,) class positions

    def __getitem__(self, index: np.ndarray) -> "Rows":
        return Rows(self.raw[index], self.X[index], self.y[index])


@dataclass(frozen=True)
class Split:
    """All that a step may see. `validation` is for early stopping and choosing regularisation."""

    table: Table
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


_GLOBAL_STATE = threading.RLock()  # torch has one random stream and one thread count per process


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch for a block, and give the caller's random stream back afterwards."""
    with (
        _GLOBAL_STATE,
        torch.random.fork_rng(devices=[torch.cuda.current_device()] if device == "cuda" else []),
    ):
        torch.default_generator.manual_seed(seed)
        if device == "cuda":
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def limited(threads: int) -> Iterator[None]:
    """Fix the thread count for a block: sums depend on it, and jobs must not oversubscribe the cores."""
    with _GLOBAL_STATE:
        before = torch.get_num_threads()
        with _thread_pools().limit(limits=threads):
            torch.set_num_threads(threads)
            try:
                yield
            finally:
                torch.set_num_threads(before)


def resolve_device(device: str) -> str:
    if device == "cpu" or torch.cuda.is_available():
        return "cpu" if device == "cpu" else "cuda"
    if device == "cuda":
        raise UserError("The device 'cuda' was asked for, but torch finds no GPU. Use 'cpu' or 'auto'.")
    return "cpu"


@cache
def source_digest(*parts: str) -> str:
    """A hash of these subpackages or files, so that changed code never reuses old work."""
    home = Path(__file__).parents[1]
    found = {part: list(home.glob(part if "." in part else f"{part}/**/*.py")) for part in parts}
    if absent := [part for part, paths in found.items() if not paths]:
        raise FileNotFoundError(f"adml has no source at {', '.join(absent)}")
    paths = sorted(path for paths in found.values() for path in paths)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
