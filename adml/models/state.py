"""Fitted state is plain data: a tree of JSON values and arrays, stored as one safetensors file."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from adml.errors import UserError
from adml.models.keys import digest

FORMAT = 2
State = dict[str, Any]

_ARRAY = "\0array"
_TREE = "tree"
_CHECKSUM = "checksum"


def dumps(tree: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    names: dict[int, str] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = names.setdefault(id(value), str(len(arrays)))  # an array that recurs is stored once
        arrays[name] = np.asarray(value, order="C")
        return {_ARRAY: name}

    text = json.dumps({"format": FORMAT, "content": tree}, default=set_aside)
    arrays[_TREE] = np.frombuffer(text.encode(), np.uint8)
    return safetensors.numpy.save(arrays | {_CHECKSUM: _checksum(arrays)})


def is_plain(tree: Any) -> bool:
    """Whether `dumps` can store it."""
    if isinstance(tree, dict):
        return all(isinstance(name, str) for name in tree) and all(map(is_plain, tree.values()))
    if isinstance(tree, list | tuple):
        return all(map(is_plain, tree))
    if isinstance(tree, np.ndarray):
        return tree.dtype.kind in "biuf"
    return tree is None or isinstance(tree, str | int | float | np.generic)


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.frombuffer(digest(sorted(arrays.items())).encode(), np.uint8)


def loads(data: bytes) -> Any:
    return loads_with_format(data)[0]


def loads_with_format(data: bytes) -> tuple[Any, int]:
    try:
        arrays = safetensors.numpy.load(data)
        if not np.array_equal(arrays.pop(_CHECKSUM), _checksum(arrays)):
            raise ValueError("its checksum differs")
        tree = json.loads(
            arrays[_TREE].tobytes(), object_hook=lambda d: arrays[d[_ARRAY]].copy() if _ARRAY in d else d
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise UserError(f"The stored file is damaged, or was not written by adml ({error}).") from None
    if tree["format"] > FORMAT:
        raise UserError(
            f"This was stored in format {tree['format']}, and this adml reads up to {FORMAT}. Upgrade adml."
        )
    return tree["content"], tree["format"]
