"""The error that the command line and the server show without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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
