"""Registered models: their versions, aliases and files."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from adml.errors import UserError, did_you_mean
from adml.models import served
from adml.tracking import packaging, store
from adml.tracking.runs import Record

LOCK = "adml.lock"
LOCK_SECONDS = 120  # a lock older than this was left by a process that died on another machine


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str
    tags: dict[str, str]
    card: str

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


class Registry:
    def __init__(self, client: MlflowClient) -> None:
        self.client = client
        self._holding = False

    def names(self) -> list[str]:
        return [found.name for found in self.client.search_registered_models(max_results=1000)]

    def version_of(self, name: str, run_id: str) -> Version | None:
        found = [v for v in self.client.search_model_versions(f"run_id = '{run_id}'") if v.name == name]
        return _version(found[0]) if found else None

    def register(self, name: str, run: Record, tags: Mapping[str, object], card: str) -> Version:
        """Make the model in a finished run a version, once. Its files are whole before it exists."""
        with self.locked():
            if found := self.version_of(name, run.run_id):
                return found
            if not self._exists(name):
                self.client.create_registered_model(name, description="For research use only.")
            source = f"{run.artifact_uri}/{packaging.FOLDER}"
            labels = {key: str(value) for key, value in tags.items()}
            return _version(
                self.client.create_model_version(name, source, run.run_id, labels, description=card)
            )

    def annotate(self, version: Version, tags: Mapping[str, object], card: str | None = None) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(version.name, str(version.number), key, str(value))
        if card:
            self.client.update_model_version(version.name, str(version.number), card)

    def aliased(self, name: str, alias: str) -> Version | None:
        number = self.client.get_registered_model(name).aliases.get(alias) if self._exists(name) else None
        return None if number is None else _version(self.client.get_model_version(name, str(number)))

    def set_alias(self, name: str, alias: str, number: int | None) -> None:
        if number is not None:
            self.client.set_registered_model_alias(name, alias, str(number))
        elif self.aliased(name, alias):
            self.client.delete_registered_model_alias(name, alias)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes, on any machine, out of a block.

        Aliases have no compare-and-set, but names are unique: the lock is a short-lived registered model.
        """
        if self._holding:
            yield
            return
        while True:
            try:
                self.client.create_registered_model(LOCK, description=store.this_process())
                break
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            with suppress(MlflowException):  # it may have just been released
                held = self.client.get_registered_model(LOCK)
                if (
                    store.has_ended(held.description)
                    or time.time() - held.creation_timestamp / 1000 > LOCK_SECONDS
                ):
                    self.client.delete_registered_model(LOCK)
            time.sleep(0.1)
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            self.client.delete_registered_model(LOCK)

    def resolve(self, model: str, kind: str = "classifier") -> Version:
        """`models:/NAME@ALIAS`, `models:/NAME/VERSION`, or a model's or cohort's name for its champion."""
        name, _, alias = model.removeprefix("models:/").partition("@")
        name, _, number = name.partition("/")
        names = self.names()
        name = f"{name}-{kind}" if f"{name}-{kind}" in names else name
        if name not in names:
            hint = did_you_mean(name, names) or f" Registered: {', '.join(names) or 'nothing yet'}."
            raise UserError(f"There is no registered model '{name}'.{hint}")
        if not number:
            if found := self.aliased(name, alias or "champion"):
                return found
            raise UserError(
                f"'{name}' has no {alias or 'champion'}. Run `adml promote`, or name one: models:/{name}/1"
            )
        try:
            return _version(self.client.get_model_version(name, number))
        except MlflowException:
            raise UserError(f"'{name}' has no version '{number}'.") from None

    def load(self, version: Version) -> served.Served:
        source = self.client.get_model_version_download_uri(version.name, str(version.number))
        with TemporaryDirectory() as folder:
            try:
                uri = f"{source}/{packaging.DATA}"
                path = download_artifacts(uri, dst_path=folder, tracking_uri=store.tracking_uri())
            except (MlflowException, FileNotFoundError):
                raise UserError(
                    f"The files of {version.uri} are gone. `adml run` makes the model again."
                ) from None
            return served.loads(Path(path).read_bytes())

    def _exists(self, name: str) -> bool:
        try:
            return bool(self.client.get_registered_model(name))
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return False
            raise


def load(model: str, kind: str = "classifier") -> served.Served:
    """A registered model (see `Registry.resolve`), or one exported to a folder."""
    if (exported := Path(model, packaging.DATA)).is_file():
        return served.loads(exported.read_bytes())
    registry = Registry(store.connect(create=False))
    return registry.load(registry.resolve(model, kind))


def _version(found: ModelVersion) -> Version:
    return Version(found.name, int(found.version), found.run_id or "", found.tags, found.description or "")
