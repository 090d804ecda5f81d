"""Ports on loopback, and MLflow's UI."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from adml.errors import UserError, did_you_mean, option
from adml.tracking import views
from adml.tracking.registry import Registry
from adml.tracking.runs import SCOPE
from adml.tracking.store import Store, every

HOST = "127.0.0.1"


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port} ({error.strerror}). Choose another with {option('port')}."
        ) from None


def _run_table(store: Store, cohort: str | None) -> str:
    """The address of a cohort's models, or of those of the cohort that was last worked on."""
    registry = Registry(store, create=False)
    by_id = {each.experiment_id: each.name for each in every(registry.client.search_experiments)}
    named = [key for key, name in by_id.items() if cohort in (None, name)]
    newest = named and registry.client.search_runs(named, f"tags.`{SCOPE[0]}` != ''", max_results=1)
    if not newest and cohort:
        raise UserError(f"The store has no cohort '{cohort}'.{did_you_mean(cohort, by_id.values())}")
    if not newest:
        raise UserError("The store has no runs yet. Use `adml run` first.")
    experiment_id = newest[0].info.experiment_id
    registry.mark_champion(f"{by_id[experiment_id]}-classifier")  # its alias may have been moved by hand
    return views.refresh(registry.client, experiment_id)


def ui(store: Store, cohort: str | None, port: int, announce: Callable[[str], object]) -> None:
    """Start MLflow's UI, and announce a run table's address: the front page hides the runs."""
    table = _run_table(store, cohort)
    if (uri := store.uri).startswith("http"):
        announce(uri.rstrip("/") + table)
        return
    require_free(port)
    # One worker and no job runners take a sixth of the memory.
    options = ["--backend-store-uri", uri, "--registry-store-uri", store.registry_uri]
    options += ["--no-serve-artifacts", "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "ui", *options, "--host", HOST, "--port", str(port)]
    unused = dict.fromkeys(("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "MLFLOW_ENABLE_AI_GATEWAY"), "false")
    server = psutil.Popen(command, env=os.environ | unused, stdout=subprocess.DEVNULL)  # a line per request
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.2)
        if server.poll() is None:
            announce(f"http://{HOST}:{port}{table}")
        if server.wait():
            raise UserError("MLflow's UI stopped; its own message is above.")
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                process.terminate()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
