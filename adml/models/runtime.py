"""Seeds, threads and the device: the process-wide state that a fit has to fix."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from adml.errors import UserError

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
def _thread_pools() -> Any:
    return ThreadpoolController()


Scorer = Callable[[np.ndarray], np.ndarray]  # model matrix -> logits (rows, classes)
CHUNK = 256  # rows scored at once: bounds memory, and stays in the CPU's cache


def chunked(function: Scorer, X: np.ndarray) -> np.ndarray:
    with torch.inference_mode():
        return np.concatenate([function(X[start : start + CHUNK]) for start in range(0, len(X), CHUNK)])
