"""Keeping other processes, on any machine, out of a block.

Aliases have no compare-and-set, but names are unique: the lock is a short-lived registered model.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from adml.errors import UserError
from adml.tracking import owners

LOCK = "adml.lock"
RENEW_SECONDS = 10
STALE_SECONDS = 120  # without a renewal, after which a holder on another machine counts as dead
WAIT_SECONDS = 1800


def _held(client: MlflowClient) -> RegisteredModel | None:
    try:
        return client.get_registered_model(LOCK)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise


def _is_stale(held: RegisteredModel) -> bool:
    alive = owners.is_alive(held.description or "")
    return time.time() - held.last_updated_timestamp / 1000 > STALE_SECONDS if alive is None else not alive


def _stuck(holder: str, state: str) -> UserError:
    return UserError(
        f"The registry is locked by {holder or 'an unknown process'} (host, process and start), {state}. "
        f"Once it has ended, have its owner or an administrator delete the registered model '{LOCK}'."
    )


def _acquire(client: MlflowClient) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            client.create_registered_model(LOCK, description=owners.this_process())
            return
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        held = None
        try:
            if (held := _held(client)) and _is_stale(held):
                client.delete_registered_model(LOCK)
        except MlflowException as error:
            if error.error_code in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
                raise _stuck(held.description if held else "", "and you may not remove its lock") from None
            if time.monotonic() > deadline:  # until then, another process may just have removed it
                raise
        if held and time.monotonic() > deadline:
            raise _stuck(held.description, f"which has not let go in {WAIT_SECONDS // 60} minutes")
        time.sleep(0.1)


@contextmanager
def locked(client: MlflowClient) -> Iterator[None]:
    _acquire(client)
    owner, done = owners.this_process(), threading.Event()

    def is_ours() -> bool:
        return (held := _held(client)) is not None and held.description == owner

    def renew() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(MlflowException):  # the next renewal may get through
                if is_ours():
                    client.update_registered_model(LOCK, owner)

    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        if is_ours():
            client.delete_registered_model(LOCK)
