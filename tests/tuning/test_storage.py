import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from adml.errors import UserError
from adml.tuning.storage import StudyStorage


def test_processes_may_create_the_storage_at_once_after_a_killed_creation(tmp_path):
    (tmp_path / "optuna.db.new").write_bytes(b"half a database")
    code = (
        "from adml.tuning.storage import StudyStorage; print(flush=True); input(); "
        "StudyStorage('sqlite:///optuna.db').backend.get_all_studies()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    for racer in racers:
        racer.communicate()
    assert [racer.returncode for racer in racers] == [0, 0, 0]


@pytest.mark.parametrize("address", ["optuna.db", "sqlite://", "mysql://127.0.0.1/studies"])
def test_an_address_of_another_form_is_refused(address):
    with pytest.raises(UserError, match="sqlite:///FILE"):
        StudyStorage(address)


def test_a_failure_names_the_storage_without_its_password(tmp_path):
    with pytest.raises(UserError, match="study storage") as caught:
        StudyStorage(f"postgresql://me:secret@/studies?host={tmp_path}")  # a folder with no server's socket
    assert "secret" not in str(caught.value)


def test_mlflows_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as db:
        db.execute("CREATE TABLE registered_models (name)")
    with pytest.raises(UserError, match="MLflow's database"):
        StudyStorage(f"sqlite:///{tmp_path}/mlflow.db")
