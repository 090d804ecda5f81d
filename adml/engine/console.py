"""Progress and messages, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_SECONDS = 60  # a log file cannot redraw the bar, so it gets a line this often
STDERR = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False)


def say(message: str) -> None:
    STDERR.print(message)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar with the time left. Yields the function that counts one unit as done."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    left = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, left, console=STDERR, disable=not total, speed_estimate_period=600) as bar:
        task = bar.add_task(title, total=total)
        shown = time.monotonic()

        def advance() -> None:
            nonlocal shown
            bar.advance(task)
            if not STDERR.is_terminal and time.monotonic() > shown + LOG_SECONDS:
                STDERR.print(bar.get_renderable())
                shown = time.monotonic()

        yield advance
