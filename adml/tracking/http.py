"""A model behind MLflow's scoring protocol, on loopback."""

import io
import logging
from contextlib import suppress
from itertools import chain
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import pandas as pd
import uvicorn
from mlflow.models import Model
from mlflow.pyfunc.scoring_server import invocations, predictions_to_json
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from adml.errors import FitError, TooLargeError, UserError
from adml.serving.base import Served
from adml.serving.classifier import ServedClassifier
from adml.tracking.servers import HOST

MAX_BODY_BYTES = 100_000_000
MAX_ROWS = 100_000
MAX_EXPLAINED_ROWS = 100

_MESSAGE_LENGTH = 1000
_SHORT_BYTES = 100_000
_RECORDS = TypeAdapter(dict[Literal["dataframe_records"], list[dict[str, Any]]])


def _refusal(status: int, cause: object) -> Response:
    """MLflow's messages quote the request between their cause and their advice."""
    text, half = str(cause), _MESSAGE_LENGTH // 2
    text = text if len(text) <= _MESSAGE_LENGTH else f"{text[:half]} … {text[-half:]}"
    return JSONResponse(
        {"error_code": "BAD_REQUEST" if status < 500 else "INTERNAL_ERROR", "message": text}, status
    )


def _records(body: bytes) -> list[dict[str, Any]] | None:
    """Of a short request in the form that callers use for one patient."""
    with suppress(ValidationError):
        return _RECORDS.validate_json(body).get("dataframe_records") if len(body) < _SHORT_BYTES else None
    return None


def _parsed(body: bytes, kind: str) -> Any:
    """What MLflow makes of a request. Its parsers can be reached only by way of a model."""
    if kind == "application/json" and (records := _records(body)):
        # Inferring a type for each column, as MLflow has pandas do, takes as long as scoring one row.
        names = list(dict.fromkeys(chain.from_iterable(records)))
        cells = np.fromiter((row.get(name) for row in records for name in names), object)
        return pd.DataFrame(cells.reshape(len(records), len(names)), columns=names, dtype=object)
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
