import threading
import time

import pytest
from mlflow.exceptions import PERMISSION_DENIED, MlflowException

from adml.errors import UserError
from adml.tracking import lock, owners
from adml.tracking.store import Store


@pytest.fixture
def client(folder, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(lock, "STALE_SECONDS", 1)
    return Store().connect()


@pytest.mark.parametrize("seen", [True, None], ids=["on this machine", "on another"])
def test_a_live_holder_keeps_the_lock_however_long_it_takes(client, monkeypatch, seen):
    monkeypatch.setattr(owners, "is_alive", lambda owner: seen)
    order = []

    def second():
        with lock.locked(client):
            order.append("second")

    with lock.locked(client):
        (waiting := threading.Thread(target=second)).start()
        time.sleep(2)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"]


@pytest.mark.parametrize("owner", ["elsewhere:1:1", "made by hand", None])
def test_a_lock_that_is_not_renewed_is_taken_over(client, owner):
    client.create_registered_model(lock.LOCK, description=owner)
    with lock.locked(client):
        assert client.get_registered_model(lock.LOCK).description == owners.this_process()
    assert not client.search_registered_models()


def test_a_stale_lock_that_may_not_be_removed_is_a_message(client, monkeypatch):
    def refuse(name):
        raise MlflowException("no", PERMISSION_DENIED)

    client.create_registered_model(lock.LOCK, description="elsewhere:1:1")
    monkeypatch.setattr(client, "delete_registered_model", refuse)
    with pytest.raises(UserError, match=r"elsewhere:1:1.*may not remove"), lock.locked(client):
        pass
