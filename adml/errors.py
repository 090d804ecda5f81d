"""The errors that are shown without a traceback, and how their messages name things."""

import shlex
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from difflib import get_close_matches

FROM_COMMAND_LINE = ContextVar("FROM_COMMAND_LINE", default=False)


class UserError(ValueError):
    """Something the user can put right. The message names the cause and the remedy."""


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence, with a leading space, that offers the nearest known name; empty if none is near."""
    by_fold = {str(option).casefold(): option for option in known}
    near = get_close_matches(str(name).casefold(), by_fold, n=1)
    return f" Did you mean '{by_fold[near[0]]}'?" if near else ""


class FitError(UserError):
    """Training diverged, or produced something that must not pass for a result."""


class TooLargeError(UserError):
    """A request is past a stated limit."""


def option(name: str, value: object = None) -> str:
    """A setting as its user would write it: `--folds 3` for a command, and `folds=3` in Python."""
    if not FROM_COMMAND_LINE.get():
        return f"'{name}'" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        return " ".join(shlex.join([flag, f"{key}={given}"]) for key, given in value.items())
    values = list(map(str, value if isinstance(value, list) else [value]))
    # A name with a comma in it needs an option of its own.
    values = values if any("," in each for each in values) else [",".join(values)]
    return " ".join(shlex.join([flag, each]) for each in values)


def options(settings: Mapping[str, object]) -> str:
    return (" " if FROM_COMMAND_LINE.get() else ", ").join(option(*item) for item in settings.items())
