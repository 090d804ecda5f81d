"""Ports on loopback, and MLflow's UI."""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from adml.errors import UserError, option
from adml.tracking.store import Store

HOST = "127.0.0.1"


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port} ({error.strerror}). Choose another with {option('port')}."
        ) from None


def ui(store: Store, port: int, announce: Callable[[str], object]) -> None:
    """Start MLflow's UI, and announce the newest experiment's run table: the front page hides the runs."""
    newest = store.connect().search_experiments(order_by=["creation_time DESC"], max_results=1)[0]
    table = f"/#/experiments/{newest.experiment_id}/runs?workflowType=machine_learning"
    if (uri := store.uri).startswith("http"):
        announce(uri.rstrip("/") + table)
        return
    require_free(port)
    # One worker and no job runners take a sixth of the memory.
    options = ["--backend-store-uri", uri, "--registry-store-uri", store.registry_uri]
    options += ["--no-serve-artifacts", "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "ui", *options, "--host", HOST, "--port", str(port)]
    server = psutil.Popen(command, env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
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
