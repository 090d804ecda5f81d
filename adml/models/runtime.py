"""Seeds and threads: the process-wide state that a fit has to fix."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

_GLOBAL_STATE = threading.RLock()  # torch has one random stream and one thread count per process


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch for a block, and give the caller's random stream back afterwards.

    A GPU that is not open stays so: torch keeps its seed until something opens it.
    """
    gpu = device != "cpu" and torch.cuda.is_available()
    is_open, callers_seed = gpu and torch.cuda.is_initialized(), torch.initial_seed()
    with _GLOBAL_STATE, torch.random.fork_rng(devices=[torch.cuda.current_device()] if is_open else []):
        torch.default_generator.manual_seed(seed)
        if gpu:
            torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            if gpu and not is_open:
                torch.cuda.manual_seed(callers_seed)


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


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


Scorer = Callable[[np.ndarray], np.ndarray]  # model matrix -> logits (rows, classes)
CHUNK = 256  # rows scored at once: bounds memory, and stays in the CPU's cache


def chunked(function: Scorer, X: np.ndarray) -> np.ndarray:
    with torch.inference_mode():
        return np.concatenate([function(X[start : start + CHUNK]) for start in range(0, len(X), CHUNK)])
