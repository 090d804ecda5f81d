"""Honestly evaluated Alzheimer's classifiers from cohort tables. For research use only."""

import atexit
import ctypes
import gc
import os
import sys
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# MLflow starts its telemetry at import, so this has to come before any part of adml loads it.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

_HOMES = {
    "GraphFusionClassifier": "methods.graph_fusion.classifier",
    "MFFGCNClassifier": "methods.subject_graph.mffgcn",
    "StackedFusionClassifier": "methods.stacking",
    "TabularDiffusion": "methods.graph_fusion.generator",
    "load_cohort": "data.load",
}
__all__ = list(_HOMES)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def collect_less() -> None:
    """For adml's own processes: spend less time on giving memory back."""
    gc.set_threshold(100_000)  # torch and MLflow import many lasting objects, and rescanning them is slow
    atexit.register(gc.freeze)
    # glibc would return each training step's tensors to the system, and fault them in again for the next.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that `adml --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'adml' has no attribute {name!r}")
    return getattr(import_module(f"adml.{_HOMES[name]}"), name)
