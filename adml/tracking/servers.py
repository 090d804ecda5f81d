"""MLflow's scoring server and its UI, on loopback."""

import io
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace

import psutil

from adml.errors import UserError
from adml.models.served import Served
from adml.tracking import packaging, store

HOST = "127.0.0.1"


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port} ({error.strerror}). Choose another with --port."
        ) from None


def serve(model: Served, port: int) -> None:
    """MLflow's scoring protocol. Unlike its own server, this one answers every bad request with a 4xx."""
    import uvicorn
    from mlflow.models import Model
    from mlflow.pyfunc.scoring_server import invocations, predictions_to_json
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import JSONResponse, Response
    from starlette.routing import Route

    scorer = SimpleNamespace(metadata=Model(), predict=packaging.Pyfunc(model, maybe_csv=False).predict)

    def answer(body: bytes, kind: str) -> Response:
        if kind.partition(";")[0].strip().lower() == "text/csv" and model.kind != "generator":
            # The model's recipe reads it, as it reads a file. MLflow's parser would guess at the values.
            predictions_to_json(model.respond(body), text := io.StringIO())
            return Response(text.getvalue(), media_type="application/json")
        reply = invocations(body, kind, scorer, None)
        return Response(reply.response, reply.status, media_type=reply.mimetype)

    async def score(request: Request) -> Response:
        body, kind = await request.body(), request.headers.get("content-type", "")
        try:
            return await run_in_threadpool(answer, body, kind)
        except Exception as error:  # MLflow's parsers let all kinds through
            return JSONResponse({"error_code": "BAD_REQUEST", "message": str(error)}, 400)

    async def alive(request: Request) -> Response:
        return Response("\n")

    app = Starlette(
        routes=[
            Route("/invocations", score, methods=["POST"]),
            Route("/ping", alive),
            Route("/health", alive),
        ]
    )
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    uvicorn.run(app, host=HOST, port=port, log_level="warning")


def ui(port: int, announce: Callable[[str], object]) -> None:
    """Start MLflow's UI, and announce the newest experiment's run table: the front page hides the runs."""
    newest = store.connect().search_experiments(order_by=["creation_time DESC"], max_results=1)[0]
    table = f"/#/experiments/{newest.experiment_id}/runs?workflowType=machine_learning"
    if (uri := store.tracking_uri()).startswith("http"):
        announce(uri.rstrip("/") + table)
        return
    require_free(port)
    # One worker and no job runners take a sixth of the memory.
    options = ["--backend-store-uri", uri, "--no-serve-artifacts", "--workers", "1"]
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
