"""A model behind MLflow's scoring protocol, on loopback."""

import io
import logging
from types import SimpleNamespace
from typing import Any

import uvicorn
from mlflow.models import Model
from mlflow.pyfunc.scoring_server import invocations, predictions_to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from adml.errors import FitError, TooLargeError, UserError
from adml.serving.served import Served, ServedClassifier
from adml.tracking.servers import HOST

MAX_BODY_BYTES = 100_000_000
MAX_ROWS = 100_000
MAX_EXPLAINED_ROWS = 100

_MESSAGE_LENGTH = 1000


def _refusal(status: int, cause: object) -> Response:
    """MLflow's messages quote the request between their cause and their advice."""
    text, half = str(cause), _MESSAGE_LENGTH // 2
    text = text if len(text) <= _MESSAGE_LENGTH else f"{text[:half]} … {text[-half:]}"
    return JSONResponse(
        {"error_code": "BAD_REQUEST" if status < 500 else "INTERNAL_ERROR", "message": text}, status
    )


def _parsed(body: bytes, kind: str) -> Any:
    """What MLflow makes of a request. Its parsers can be reached only by way of a model."""
    seen: list[Any] = []
    stand_in = SimpleNamespace(metadata=Model(), predict=lambda data, params=None: seen.append(data))
    try:
        reply = invocations(body, kind, stand_in, None)
    except Exception as error:  # they let all kinds through
        raise UserError(str(error)) from None
    return seen[0] if seen else Response(reply.response, reply.status, media_type=reply.mimetype)


def _answer(model: Served, body: bytes, kind: str, level: str | None) -> Response:
    """With a `level`, the answer is an explanation."""
    try:
        # The model's recipe reads CSV as it reads a file. MLflow's parser would guess at the values.
        as_file = kind.partition(";")[0].strip().lower() == "text/csv" and model.takes_subjects
        if as_file and body.count(b"\n") > 10 * MAX_ROWS:
            raise TooLargeError(f"A request may have {MAX_ROWS:,} rows. Send fewer at a time.")
        if isinstance(request := body if as_file else _parsed(body, kind), Response):
            return request
        if level is None:
            answer = model.respond(request, max_rows=MAX_ROWS)
        elif isinstance(model, ServedClassifier):
            answer = model.explain(request, level, MAX_EXPLAINED_ROWS)
        else:
            raise UserError(f"This model is a {model.kind}, and only a classifier has a risk to explain.")
        predictions_to_json(answer, text := io.StringIO())
        return Response(text.getvalue(), media_type="application/json")
    except Exception as error:
        if isinstance(error, UserError) and not isinstance(error, FitError):
            return _refusal(413 if isinstance(error, TooLargeError) else 400, error)
        logging.getLogger(__name__).exception("A request failed")
        return _refusal(
            500, f"adml failed on this request ({type(error).__name__}). The server's log has more."
        )


def application(model: Served) -> Starlette:
    async def score(request: Request) -> Response:
        too_large = f"A request may have {MAX_BODY_BYTES // 10**6} MB. Send fewer rows at a time."
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refusal(413, too_large)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return _refusal(413, too_large)
        level = request.query_params.get("by", "item") if request.url.path == "/explain" else None
        return await run_in_threadpool(
            _answer, model, bytes(body), request.headers.get("content-type", ""), level
        )

    async def alive(request: Request) -> Response:
        return Response("\n")

    routes = [Route(path, score, methods=["POST"]) for path in ("/invocations", "/explain")]
    routes += [Route(path, alive) for path in ("/ping", "/health")]
    app = Starlette(routes=routes)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return app


def serve(model: Served, port: int) -> None:
    uvicorn.run(application(model), host=HOST, port=port, log_level="warning")
