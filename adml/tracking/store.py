"""Opening the MLflow store safely: its first creation, runs left by a kill, and a folder that has moved."""

import logging
import os
import re
import socket
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from adml import sqlite
from adml.errors import UserError

SQLITE = "sqlite:///"
HOME = "adml.home"  # experiment tag: the folder that its absolute artifact paths were written for
OWNER = "adml.owner"  # run tag: the process that is writing it
PAGE = 1000

logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its errors reach us as exceptions too
# MLflow's own retries wait for minutes on a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def _resolved(uri: str) -> str:
    if not uri.startswith(SQLITE):
        return uri
    return sqlite.address(sqlite.file_of(uri).resolve()) + "".join(uri.partition("?")[1:])


def tracking_uri() -> str:
    return _resolved(os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db")


def registry_uri() -> str:
    return _resolved(os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri())


def database() -> Path | None:
    """The store's SQLite file, unless it is a server."""
    return sqlite.file_of(uri) if (uri := tracking_uri()).startswith(SQLITE) else None


def location(folder: Path) -> str:
    """A local folder for MLflow, which reads even a plain path as a URI."""
    return folder.as_uri() if set("?#%") & set(str(folder)) else str(folder)


def every(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """All that one of MLflow's searches finds, page after page."""
    page = search(*arguments, max_results=PAGE)
    yield from page
    while page.token:
        yield from (page := search(*arguments, max_results=PAGE, page_token=page.token))


def download(root: str, name: str) -> bytes | None:
    """An artifact, or None if it is not there. A store that is only out of reach raises."""
    files = get_artifact_repository(root, tracking_uri(), registry_uri())
    with TemporaryDirectory() as folder:
        try:
            return Path(files.download_artifacts(name, folder)).read_bytes()
        except (MlflowException, FileNotFoundError):
            if any(file.path == name for file in files.list_artifacts(name.rpartition("/")[0] or None)):
                raise
            return None


def connect(*, create: bool = True, moved_ok: bool = False) -> MlflowClient:
    path = database()
    if path and not path.exists():
        if not create:
            raise UserError(
                f"There is no store at {path}. Run `adml run` here first, or set MLFLOW_TRACKING_URI."
            )
        _create(path)
    if create and registry_uri().startswith(SQLITE) and not sqlite.file_of(registry_uri()).exists():
        _create(sqlite.file_of(registry_uri()))
    client = MlflowClient(tracking_uri(), registry_uri())
    if path and not moved_ok and (homes := old_homes(client, path.parent)):
        raise UserError(
            f"This store was moved here from {min(homes)}. Run `adml doctor` to repair its paths."
        )
    return client


def old_homes(client: MlflowClient, home: Path) -> set[str]:
    return {e.tags[HOME] for e in every(client.search_experiments) if HOME in e.tags} - {str(home)}


def _create(path: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        sqlite.create_aside(
            path, lambda url: SqlAlchemyStore(url, location(path.parent / "mlruns")).engine.dispose()
        )


def this_process() -> str:
    return _name(psutil.Process())


def is_alive(owner: str) -> bool | None:
    """Whether the process that `this_process` named is running. None if that cannot be seen from here."""
    if not (parts := re.fullmatch(r"(.*):(\d+):-?\d+", owner)) or parts[1] != socket.gethostname():
        return None
    try:
        process = psutil.Process(int(parts[2]))
        return _name(process) == owner and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # another user's
        return None


def _name(process: psutil.Process) -> str:
    return f"{socket.gethostname()}:{process.pid}:{process.create_time() - psutil.boot_time():.0f}"


def close_abandoned(client: MlflowClient) -> int:
    """Mark as KILLED the runs whose process died. Returns how many there were."""
    experiments = [experiment.experiment_id for experiment in every(client.search_experiments)]
    running = every(client.search_runs, experiments, "attributes.status = 'RUNNING'")
    dead = [run for run in running if is_alive(run.data.tags.get(OWNER, "")) is False]
    for run in dead:
        client.set_terminated(run.info.run_id, "KILLED")
    return len(dead)


def repair() -> list[str]:
    """Put right what can be, and say what was done."""
    client, path, done = connect(moved_ok=True), database(), []
    if path:
        done += _repair_paths(path, old_homes(client, path.parent))
    if count := close_abandoned(client):
        done.append(f"Closed {count} run(s) that a killed process had left running.")
    return done


def _repair_paths(path: Path, homes: set[str]) -> list[str]:
    # MLflow has no interface for changing a location, so this goes to its tables.
    located = {
        "experiments": ["artifact_location"],
        "runs": ["artifact_uri"],
        "logged_models": ["artifact_location"],
        "model_versions": ["storage_location", "source"],
    }
    done = [f"Pointed the paths under {home} to {path.parent}." for home in sorted(homes)]
    with closing(sqlite3.connect(path)) as db, db:
        for home in homes:
            paths = {"old": location(Path(home, "mlruns")), "new": location(path.parent / "mlruns")}
            for table, columns in located.items():
                for column in columns:
                    db.execute(f"UPDATE {table} SET {column} = replace({column}, :old, :new)", paths)
        db.execute("UPDATE experiment_tags SET value = ? WHERE key = ?", (str(path.parent), HOME))
        # `mlflow ui` in an empty folder gives the Default experiment a location that only it can reach.
        if db.execute(
            "UPDATE experiments SET artifact_location = ? "
            "WHERE experiment_id = 0 AND artifact_location LIKE 'mlflow-artifacts:%'",
            (location(path.parent / "mlruns" / "0"),),
        ).rowcount:
            done.append("Gave the Default experiment a local artifact folder.")
    return done


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure of the store into one message."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        cause = str(error).splitlines()[0][:300]
        where = database() or "the tracking server that MLFLOW_TRACKING_URI names"
        remedy = "that its disk has room and is writable" if database() else "that it is up and reachable"
        raise UserError(f"Could not use {where}: {cause}\nCheck {remedy}. Finished work is kept.") from None
