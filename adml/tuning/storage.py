"""Where studies are kept: a SQLite file or PostgreSQL, shared safely between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy import NullPool, create_engine, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from adml.errors import UserError, option
from adml.sqlite import create_aside

ADVISORY_LOCK = int.from_bytes(b"adml")


@contextmanager
def quiet() -> Iterator[None]:
    """Optuna announces every study, even those that only serve to draw one trial."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


class StudyStorage:
    def __init__(self, address: str) -> None:
        forms = "The study storage must be sqlite:///FILE or postgresql://USER@HOST/DATABASE."
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            raise UserError(forms) from None
        self.file: Path | None = None
        if url.get_backend_name() == "postgresql":
            self.url = url.set(drivername="postgresql+psycopg")
        elif url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
            self.file = Path(url.database).resolve()
            self.url = url.set(database=str(self.file))
        else:
            raise UserError(forms)
        try:
            self._engine = create_engine(self.url, poolclass=NullPool)
        except ImportError:
            raise UserError("PostgreSQL needs psycopg. Install adml with its 'cluster' extra.") from None
        with self.locked():
            if self.file:
                create_aside(self.file, lambda draft: RDBStorage(draft).engine.dispose())
            # Both keep their schema's version in a table of the same name.
            if inspect(self._engine).has_table("registered_models"):
                raise UserError(f"{self.url} is MLflow's database. Give the studies one of their own.")
            self.backend = RDBStorage(self.url.render_as_string(hide_password=False))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out of a block. The lock ends with its holder, however that dies."""
        try:
            if self.file:
                with FileLock(f"{self.file}.lock"):
                    yield
            else:
                with self._engine.begin() as connection:
                    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": ADVISORY_LOCK})
                    yield
        except (SQLAlchemyError, StorageInternalError) as error:
            cause = str(error.__cause__ or error).splitlines()[0][:300]
            raise UserError(
                f"Could not use the study storage {self.url}: {cause}\n"
                f"Check that it is reachable and writable, or name another with {option('storage')}."
            ) from None
