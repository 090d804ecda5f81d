"""Creating a SQLite file so that it is either whole or absent."""

from collections.abc import Callable
from pathlib import Path


def create_aside(path: Path, build: Callable[[str], object]) -> None:
    """Have `build(url)` make the tables in a draft, and rename that. The caller holds a lock.

    MLflow's and Optuna's own creation survives neither a race nor a kill.
    """
    if path.exists():
        return
    draft = path.with_name(f"{path.name}.new")
    for leftover in (draft, Path(f"{draft}-journal")):
        leftover.unlink(missing_ok=True)
    build(f"sqlite:///{draft}")
    draft.replace(path)
