"""Hashes by which finished work is found again."""

import hashlib
import json
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd


@cache
def source_digest(*parts: str) -> str:
    """A hash of these subpackages or files, so that changed code never reuses old work."""
    home = Path(__file__).parents[1]
    by_part = {part: list(home.glob(part if "." in part else f"{part}/**/*.py")) for part in parts}
    if absent := [part for part, paths in by_part.items() if not paths]:
        raise FileNotFoundError(f"adml has no source at {', '.join(absent)}")
    paths = sorted(path for paths in by_part.values() for path in paths)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def outside_digest(things: Iterable[Any]) -> str:
    """A hash of the packages, other than adml, that define these classes and functions; else empty."""
    hashes = set()
    for thing in things:
        module = sys.modules[(name := thing.__module__.partition(".")[0])]
        if name == "adml":
            continue
        if hasattr(module, "__path__"):
            files = sorted(file for folder in module.__path__ for file in Path(folder).rglob("*.py"))
        else:
            files = [file] if (file := Path(getattr(module, "__file__", ""))).is_file() else []
        code = b"".join(map(Path.read_bytes, files)) or cloudpickle.dumps(thing)  # a notebook has no file
        hashes.add(hashlib.sha256(code).hexdigest())
    return digest(sorted(hashes)) if hashes else ""


def digest(*parts: Any) -> str:
    """A short hash of JSON values and arrays."""

    def of_array(value: Any) -> Any:
        array = np.asarray(value, order="C")
        return [array.dtype.str, array.shape, hashlib.sha256(array.ravel().data).hexdigest()]

    return hashlib.sha256(json.dumps(parts, default=of_array).encode()).hexdigest()[:24]


def root_of(rows: str, setup: str) -> str:
    """What every step's key starts from, given the `rows_digest` and the model's `setup`."""
    return digest(rows, setup)


def rows_digest(frame: pd.DataFrame, y: np.ndarray, groups: Any) -> str:
    """A hash of exactly these rows, their labels and who shares a person with whom."""
    numbers, text = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    people = None if groups is None else pd.factorize(np.asarray(groups))[0]
    words = [column.astype(str).tolist() for _, column in text.items()]
    return digest(list(frame.columns), numbers.to_numpy(float, na_value=np.nan), words, y.tolist(), people)
