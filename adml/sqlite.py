"""SQLite files: their URLs, and creating one so that it is either whole or absent."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import URL, make_url


def address(path: Path) -> str:
    """The file's URL, in which a sign such as ? or % is part of its name."""
    return URL.create("sqlite", database=str(path)).render_as_string()


def file_of(url: str) -> Path:
    return Path(make_url(url).database or "")


def create_aside(path: Path, build: Callable[[str], object]) -> None:
    """Have `build(url)` make the tables in a draft, and rename that. The caller holds a lock.

    MLflow's and Optuna's own creation survives neither a race nor a kill.
    """
    if path.exists():
        return
    draft = path.with_name(f"{path.name}.new")
    for leftover in (draft, Path(f"{draft}-journal")):
        leftover.unlink(missing_ok=True)
    build(address(draft))
    draft.replace(path)
