"""Settings are dataclasses with scikit-learn's parameter interface, checked by pydantic."""

import copyreg
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, clone

from adml.errors import UserError, did_you_mean

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
T = TypeVar("T")

# A class that a notebook defines reaches workers by value, and its mark for "no default" must survive that.
copyreg.pickle(type(MISSING), lambda _: (resolve_name, ("dataclasses:MISSING",)))

_adapter: Callable[[type], TypeAdapter] = cache(TypeAdapter)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def configurable(cls: type[T]) -> type[T]:
    """Make a class's annotated fields its settings. Its text form and its equality stay scikit-learn's."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


@configurable
class Settings(BaseEstimator):
    """A group of settings. Groups nest, so `set_params(encoder__width=64)` works."""

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid")

    def to_dict(self) -> dict[str, Any]:
        return _adapter(type(self)).dump_python(self, mode="json", warnings=False, fallback=_plain)

    def in_words(self) -> str:
        """What a step does with these settings, for the report's methods text."""
        return ""

    def surprise(self, metrics: Mapping[str, float]) -> str:
        """A sentence, if the step's mean `metrics` show that it did not come out as `in_words` suggests."""
        return ""

    def check(self) -> None:
        for name, value in self.updated({}).get_params(deep=False).items():
            if is_dataclass(value) and not is_dataclass(getattr(self, name)):
                raise UserError(f"'{name}' must be a {type(value).__name__}. Use set_params({name}__KEY=…).")

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with nested `changes` applied. What they do not name keeps its value."""
        _refuse_unknown(self, changes, "")
        try:
            return _adapter(type(self)).validate_python(merged(self.to_dict(), changes))
        except ValidationError as error:
            raise UserError(explain(error)) from None


def _plain(value: Any) -> Any:
    """numpy's numbers and arrays as Python's. Any other object becomes text, which its setting refuses."""
    array = np.asarray(value)
    return repr(value) if array.dtype == object and not array.ndim else array.tolist()


def default(settings: Settings) -> Any:
    """A dataclass field whose default is a fresh copy of `settings`."""
    return field(default_factory=lambda: clone(settings))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
            value = merged(result[key], value)
        elif isinstance(result.get(key), list) and isinstance(value, str | int | float):
            value = [value]  # one item stands for a list of it
        result[key] = value
    return result


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.b": 1} -> {"a": {"b": 1}}"""
    result: dict[str, Any] = {}
    for path, value in dotted.items():
        for key in reversed(path.split(".")):
            value = {key: value}
        result = merged(result, value)
    return result


def dotted(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} -> {"a.b": 1}"""
    result: dict[str, Any] = {}
    for key, value in tree.items():
        result |= (
            dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
        )
    return result


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        return f"There is no setting '{name}'."
    return f"The setting '{name}' cannot be {first['input']!r}: {first['msg'].lower()}."


def _refuse_unknown(settings: Any, changes: Mapping[str, Any], prefix: str) -> None:
    names = [f.name for f in fields(settings)]
    for key, value in changes.items():
        if key not in names:
            hint = did_you_mean(f"{prefix}{key}", [prefix + name for name in names])
            raise UserError(
                f"There is no setting '{prefix}{key}'.{hint or ' Choose from: ' + ', '.join(names)}"
            )
        if isinstance(value, Mapping) and is_dataclass(getattr(settings, key)):
            _refuse_unknown(getattr(settings, key), value, f"{prefix}{key}.")


def evenly(low: float, high: float) -> dict[str, Any]:
    """A range for a search space."""
    return {"low": low, "high": high}


def log_scale(low: float, high: float) -> dict[str, Any]:
    """A range for a search space, in which equal ratios are equally likely."""
    return {"low": low, "high": high, "log": True}
