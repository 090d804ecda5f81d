"""Finding and opening the MLflow store, and creating it safely."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from adml import sqlite
from adml.errors import FROM_COMMAND_LINE, UserError

SQLITE = "sqlite:///"
HOME = "adml.home"  # experiment tag: the folder that its absolute artifact paths were written for
PAGE = 1000

# MLflow's own retries wait for minutes on a server that is down.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class Store:
    """Where runs and registered models are kept."""

    def __init__(self, where: str | PathLike[str] | None = None) -> None:
        """A folder, an SQLite file or an MLflow URI. By default MLFLOW_TRACKING_URI, or else here."""
        self.reports = Path("reports")  # where a copy of each report goes
        if where is None:
            self.uri = _resolved(os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db")
        elif "://" in str(where):
            self.uri = _resolved(str(where))
        else:
            path = Path(where).expanduser().resolve()
            if path.is_file() and path.suffix != ".db":
                raise UserError(
                    f"The store must be a folder, a .db file or an MLflow URI, and {path} is none."
                )
            path = path if path.suffix == ".db" else path / "mlflow.db"
            self.uri, self.reports = sqlite.address(path), path.with_name("reports")
        elsewhere = os.environ.get("MLFLOW_REGISTRY_URI") if where is None else None
        self.registry_uri = _resolved(elsewhere or self.uri)
        self.database = sqlite.file_of(self.uri) if self.uri.startswith(SQLITE) else None
        # `mlflow run` opens a run of its own, in the store that the environment names.
        self.outer_run = os.environ.get("MLFLOW_RUN_ID") if where is None else None

    def connect(self, *, create: bool = True, moved_ok: bool = False) -> MlflowClient:
        if self.database and not self.database.exists() and not create:
            how = "set MLFLOW_TRACKING_URI" if FROM_COMMAND_LINE.get() else "name another with 'store'"
            raise UserError(f"There is no store at {self.database}. Use `adml run` here first, or {how}.")
        for uri in (self.uri, self.registry_uri) if create else ():
            if uri.startswith(SQLITE) and not sqlite.file_of(uri).exists():
                _create(sqlite.file_of(uri))
        client = MlflowClient(self.uri, self.registry_uri)
        if self.database and not moved_ok and (homes := old_homes(client, self.database.parent)):
            raise UserError(
                f"This store was moved here from {min(homes)}. Run `adml doctor` to repair its paths."
            )
        return client

    def upload(self, root: str, name: str, data: bytes) -> None:
        """Write an artifact by its place. MLflow's client remembers where a run was before a move."""
        folder, _, file = name.rpartition("/")
        files = get_artifact_repository(root, self.uri, self.registry_uri)
        with TemporaryDirectory() as scratch:
            Path(scratch, file).write_bytes(data)
            files.log_artifact(str(Path(scratch, file)), folder or None)

    def download(self, root: str, name: str) -> bytes | None:
        """An artifact, or None if it is not there. A store that is only out of reach raises."""
        files = get_artifact_repository(root, self.uri, self.registry_uri)
        with TemporaryDirectory() as folder:
            try:
                return Path(files.download_artifacts(name, folder)).read_bytes()
            except (MlflowException, FileNotFoundError):
                if any(file.path == name for file in files.list_artifacts(name.rpartition("/")[0] or None)):
                    raise
                return None
            finally:  # a thread whose start was interrupted would otherwise keep the process from ending
                files.thread_pool.shutdown(wait=False)

    @contextmanager
    def in_use(self) -> Iterator[Self]:
        """For the length of a block, keep MLflow quiet and turn a failure of the store into one message."""
        logger, added = logging.getLogger("mlflow"), _DEFAULTS.keys() - os.environ.keys()
        level = logger.level
        logger.setLevel(logging.CRITICAL)  # its errors reach us as exceptions too
        os.environ.update({name: _DEFAULTS[name] for name in added})
        try:
            yield self
        except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
            cause, where = str(error).splitlines()[0][:300], self.database or "the tracking server"
            remedy = "its disk has room and is writable" if self.database else "it is up and reachable"
            raise UserError(
                f"Could not use {where}: {cause}\nCheck that {remedy}. Finished work is kept."
            ) from None
        finally:
            logger.setLevel(level)
            for name in added:
                os.environ.pop(name, None)


def _resolved(uri: str) -> str:
    if not uri.startswith(SQLITE):
        return uri
    return sqlite.address(sqlite.file_of(uri).resolve()) + "".join(uri.partition("?")[1:])


def location(folder: Path) -> str:
    """A local folder for MLflow, which reads even a plain path as a URI."""
    return folder.as_uri() if set("?#%") & set(str(folder)) else str(folder)


def every(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """All that one of MLflow's searches finds, page after page."""
    page = search(*arguments, max_results=PAGE)
    yield from page
    while page.token:
        yield from (page := search(*arguments, max_results=PAGE, page_token=page.token))


def old_homes(client: MlflowClient, home: Path) -> set[str]:
    return {e.tags[HOME] for e in every(client.search_experiments) if HOME in e.tags} - {str(home)}


def _create(path: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        sqlite.create_aside(
            path, lambda url: SqlAlchemyStore(url, location(path.parent / "mlruns")).engine.dispose()
        )
