"""PostgreSQL, an MLflow server and a Dask cluster, all on loopback and each in a folder of its own."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import pandas as pd
import psutil
import pytest
import requests

from tests.support import (
    QUICK_FUSION,
    QUICK_PIPELINE,
    environment,
    free_port,
    server,
    subjects,
    wait_until,
    write_study,
)

distributed = pytest.importorskip("distributed", reason="needs the 'cluster' extra")
psycopg = pytest.importorskip("psycopg", reason="needs the 'cluster' extra")
pytestmark = pytest.mark.integration

HOST = "127.0.0.1"
TRIALS = 4
PATIENCE = 600  # seconds, after which something has hung
PIPELINE = QUICK_PIPELINE | {
    "models": {"graph_fusion": QUICK_FUSION},
    "spaces": {"graph_fusion": {"encoder.samples": 256}},
}


def until(condition, *processes):
    """Wait for as long as the processes live."""
    wait_until(lambda: condition() or any(process.poll() is not None for process in processes), PATIENCE)
    assert all(process.poll() is None for process in processes)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@pytest.fixture
def start(tmp_path):
    """Start a module in a new folder. It and its children end with the test."""
    started = []
    plain = environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", OPTUNA_STORAGE="")

    def start(name, *command, **variables):
        (tmp_path / name).mkdir()
        arguments, file = [sys.executable, *map(str, command)], tmp_path / f"{name}.out"
        with file.open("w") as stdout:
            started.append(psutil.Popen(arguments, cwd=tmp_path / name, env=plain | variables, stdout=stdout))
        started[-1].file = file
        return started[-1]

    yield start
    alive = [process for process in started if process.poll() is None]
    for process in [child for parent in alive for child in parent.children(recursive=True)] + alive:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(alive)


@pytest.fixture
def postgres():
    """The address of a new server, with the databases mlflow and optuna."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed: no initdb on PATH or under /usr/lib/postgresql")
    port, programs = free_port(), Path(initdb).resolve().parent
    with TemporaryDirectory() as home:
        owner = {"cwd": home, "user": "postgres" if os.geteuid() == 0 else None}  # it refuses to run as root
        if owner["user"]:
            shutil.chown(home, "postgres")
        create = ["-D", "data", "-U", "adml", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", *create], check=True, **owner)
        options = ["-D", "data", "-h", HOST, "-p", str(port), "-k", "", "-F"]
        daemon = subprocess.Popen([programs / "postgres", *options], **owner)
        try:
            ready = [programs / "pg_isready", "-q", "-h", HOST, "-p", str(port)]
            until(lambda: subprocess.run(ready).returncode == 0, daemon)
            with psycopg.connect(host=HOST, port=port, user="adml", dbname="postgres", autocommit=True) as db:
                db.execute("CREATE DATABASE mlflow")
                db.execute("CREATE DATABASE optuna")
            yield f"postgresql+psycopg://adml@{HOST}:{port}"
        finally:
            daemon.send_signal(signal.SIGINT)
            daemon.wait()


def output(process):
    assert process.wait(PATIENCE) == 0
    return process.file.read_text()


def in_dashboard(folder, storage):
    """The number of trials that optuna-dashboard shows for each study."""
    with server(folder, "optuna-dashboard", storage, "--host", HOST, health="api/studies") as address:
        studies = requests.get(f"{address}/api/studies").json()["study_summaries"]
        pages = [requests.get(f"{address}/api/studies/{study['study_id']}").json() for study in studies]
    return {page["name"]: len(page["trials"]) for page in pages}


def test_a_study_on_a_cluster_survives_a_lost_worker_and_equals_the_local_one(postgres, start, tmp_path):
    write_study(tmp_path, pipeline=PIPELINE)
    new, y = subjects(seed=1)
    new.rename_axis("id").to_csv(tmp_path / "new.csv")
    stage = [tmp_path / "clinic.csv", "--label=dx", "--id=id", "--device=cpu", "--json"]
    stage += ["--pipeline", tmp_path / "quick.yaml"]
    tune = ["-m", "adml", "tune", *stage, "--trials", TRIALS]

    web, dask = free_port(), free_port()
    tracking, address = {"MLFLOW_TRACKING_URI": f"http://{HOST}:{web}"}, f"tcp://{HOST}:{dask}"
    backend = ["--backend-store-uri", f"{postgres}/mlflow", "--artifacts-destination", "artifacts"]
    tracker = start(
        "server", "-m", "mlflow", "server", *backend, "--workers=1", "--host", HOST, "--port", web
    )
    local_only = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
    scheduler = start("scheduler", "-m", "dask", "scheduler", *local_only, "--port", dask)
    victim, survivor = (
        start(
            name, "-m", "dask", "worker", address, *local_only, "--nthreads=1", "--no-nanny", "--name", name
        )
        for name in ("victim", "survivor")
    )
    local = json.loads(output(start("local", *tune, "--jobs=1")))
    until(lambda: listens(web) and listens(dask), tracker, scheduler)

    with distributed.Client(address, set_as_default=False) as cluster:
        until(lambda: len(cluster.nthreads()) == 2, victim, survivor)
        (where,) = (a for a, w in cluster.scheduler_info()["workers"].items() if w["name"] == "victim")
        driver = start("driver", *tune, "--scheduler", address, "--storage", f"{postgres}/optuna", **tracking)
        until(lambda: cluster.processing()[where], driver)
        storage = optuna.storages.RDBStorage(f"{postgres}/optuna")

        def n_trials():
            return sum(study.n_trials for study in optuna.get_all_study_summaries(storage, False))

        until(lambda: n_trials() >= 2 and cluster.processing()[where], driver)
        victim.kill()
        assert n_trials() < 3 * TRIALS
    remote = json.loads(output(driver))

    def without_runs(answer):
        entries = [*answer["models"].values(), *answer["studies"]["graph_fusion_tuned"]]
        return [entry | {"run_id": None} for entry in entries]

    assert without_runs(remote) == without_runs(local)
    assert not [file for name in ("victim", "survivor", "driver") for file in (tmp_path / name).iterdir()]

    champion = json.loads(output(start("promoter", "-m", "adml", "promote", *stage, **tracking)))["champion"]
    assert champion["model"] == "graph_fusion_tuned"
    predictor = start("elsewhere", "-m", "adml", "predict", champion["uri"], tmp_path / "new.csv", **tracking)
    risk = pd.read_csv(io.StringIO(output(predictor)))["p_AD"]
    assert risk[y == 1].mean() > 0.7 and risk[y == 0].mean() < 0.3

    names = [study["study"] for study in local["studies"]["graph_fusion_tuned"]]
    for url in (f"{postgres}/optuna", f"sqlite:///{tmp_path}/local/optuna.db"):
        assert in_dashboard(tmp_path, url) == dict.fromkeys(names, TRIALS)
