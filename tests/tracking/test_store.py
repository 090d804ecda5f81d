import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from adml.errors import UserError
from adml.tracking import store
from adml.tracking.registry import Registry
from adml.tracking.store import Store
from tests.support import answer, invoke, write_study

URI = "models:/clinic-classifier/1"


@pytest.mark.parametrize("name", ["why? 100%25 #1", "Köln data"])
def test_any_folder_can_hold_a_store_and_be_moved(folder, monkeypatch, name):
    (home := folder / name).mkdir()
    shutil.move("mlflow.db", home)
    monkeypatch.chdir(home)
    answer("tune", *write_study(home), "--models", "logistic", "--trials", 1)
    assert [path.name for path in folder.iterdir()] == [name] and (home / "optuna.db").exists()
    monkeypatch.chdir(home.rename(folder / f"{name}?"))
    assert invoke("doctor").exit_code == 0
    assert invoke("predict", URI, "clinic.csv").exit_code == 0


def test_the_registry_may_be_apart_from_the_runs(folder, monkeypatch):
    shutil.copy("mlflow.db", "models.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///models.db")
    answer("promote", *write_study(folder), "--models", "logistic", "--among", "all")
    assert invoke("predict", "clinic", "clinic.csv").exit_code == 0
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert Registry(Store()).names() == []


def test_searches_go_past_their_first_page(folder, monkeypatch):
    monkeypatch.setattr(store, "PAGE", 2)
    client = Store().connect()
    for name in "abcde":
        client.create_registered_model(name)
    assert Registry(Store()).names() == list("abcde")


def test_a_server_that_is_unavailable_has_not_lost_the_files(folder):
    class Unavailable(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Unavailable) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        client = (registry := Registry(Store())).client
        client.create_registered_model("m")
        client.create_model_version(
            "m", f"http://127.0.0.1:{web.server_port}/api/2.0/mlflow-artifacts/artifacts/m"
        )
        try:
            with pytest.raises(UserError, match="503"), registry.store.in_use():
                registry.load(registry.resolve("m/1"))
        finally:
            web.shutdown()


def test_doctor_reads_a_models_folder_without_a_store(folder, monkeypatch):
    answer("baselines", *write_study(folder), "--models", "logistic")
    model = next(folder.glob("mlruns/**/MLmodel")).parent
    (elsewhere := folder / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    done = invoke("doctor", model)
    assert done.exit_code == 0 and "cohort clinic (CN, AD)" in done.stdout and not Path("mlflow.db").exists()
