"""The GPU: whether there is one that works, and what to say when memory runs out.

A process opens it, which takes about half a gigabyte of its memory, only when a network first asks for it.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from adml.errors import FitError, UserError, option


def require_gpu() -> None:
    """A quick check, which does not open it."""
    if not torch.cuda.is_available():
        raise UserError("The device 'cuda' was asked for, but torch finds no GPU. Use 'cpu' or 'auto'.")


def resolve_device(wanted: str) -> str:
    """Where networks train, "cpu" or "cuda". A GPU has to run a kernel first."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return "cpu"
    require_gpu()
    if (fault := _gpu_fault()) is None:
        return "cuda"
    if wanted == "cuda":
        raise UserError(
            f"{fault} Free its memory, install a torch that supports it, or use the device 'cpu'."
        )
    warnings.warn(f"{fault} Networks train on the CPU.", stacklevel=2)
    return "cpu"


@cache
def _gpu_fault() -> str | None:
    """torch reports a card as available even if its build has no code for one so old."""
    try:
        torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot use the GPU: {str(error).splitlines()[0].rstrip('.')}."
    return None


@cache
def side_stream() -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for every stream that it has met."""
    return torch.cuda.Stream()


@contextmanager
def memory_for(work: str) -> Iterator[None]:
    """Turn a lack of memory into a `FitError`. torch and CUDA's libraries each report it in their own way."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        remedy = f"Lower {option('jobs')}, or a network's batch size or width"
        if isinstance(error, MemoryError) or "CPUAllocator" in str(error):
            raise FitError(f"Out of memory in {work}. {remedy}.") from None
        if "out of memory" in str(error) or "ALLOC_FAILED" in str(error):
            raise FitError(
                f"The GPU ran out of memory in {work}. {remedy}, or use the device 'cpu'."
            ) from None
        raise
