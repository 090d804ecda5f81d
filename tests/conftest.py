import os
import shutil

import pytest

from adml.tracking.store import Store

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        Store().connect()
        return Store().database


@pytest.fixture
def folder(tmp_path, monkeypatch, empty_store):
    """The working folder, with an empty store: creating one takes seconds."""
    shutil.copy(empty_store, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
