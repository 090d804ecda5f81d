"""adml outside its checkout, in new environments."""

import io
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import requests

from tests.support import ROOT, environment, finish, server, write_study

pytestmark = pytest.mark.integration


def new_environment(path, *requirements):
    """Constrained to the versions in use here, so that pip picks the same build of torch."""
    frozen = finish(ROOT, sys.executable, "-m", "pip", "freeze", "--exclude-editable").replace("+cpu", "")
    (constraints := path.with_suffix(".txt")).write_text(frozen)
    finish(path.parent, sys.executable, "-m", "venv", path)
    finish(path.parent, path / "bin/pip", "install", "--no-compile", "-c", constraints, *requirements)
    return environment(PATH=f"{path / 'bin'}:/usr/bin:/bin")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_adml_runs_predicts_and_serves(tmp_path, source):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    if source == "wheel":
        finish(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone")
        (requirement,) = tmp_path.glob("adml-*.whl")
    env = new_environment(tmp_path / "installed", requirement)
    shutil.rmtree(tmp_path / "clone")

    finish(tmp_path, "adml", "prepare", env=env)  # the embedded cohort
    finish(tmp_path, "adml", "run", *write_study(tmp_path), env=env)
    expected = pd.read_csv(
        io.StringIO(finish(tmp_path, "adml", "predict", "clinic", "clinic.csv", env=env))
    ).p_AD[0]
    body = {
        "dataframe_records": json.loads(pd.read_csv(tmp_path / "clinic.csv")[:1].to_json(orient="records"))
    }
    servers = [(("adml", "serve", "clinic"), env)]
    if source == "wheel":  # and the model alone, in an environment that has only its own requirements
        download = (
            "mlflow",
            "artifacts",
            "download",
            "-u",
            "models:/clinic-classifier@champion",
            "-d",
            "model",
        )
        finish(tmp_path, *download, env=env | {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"})
        alone = new_environment(tmp_path / "alone", "-r", tmp_path / "model/requirements.txt")
        servers.append((("mlflow", "models", "serve", "-m", "model", "--env-manager", "local"), alone))
    for command, variables in servers:
        with server(tmp_path, *command, env=variables) as address:
            reply = requests.post(f"{address}/invocations", json=body).json()
            assert reply["predictions"][0]["p_AD"] == pytest.approx(expected, abs=1e-6)
    for name in ("installed", "alone"):
        shutil.rmtree(tmp_path / name, ignore_errors=True)  # gigabytes
