"""Answers and errors as HTTP responses."""

from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from coocdb.errors import CoocdbError, DocumentsNotKeptError, InputError, UsageError

_STATUSES = {DocumentsNotKeptError: 409, UsageError: 422, InputError: 422}
_SHOWN_FAULTS = 3

# Another site can neither embed an answer nor have it taken for a script, and no cache keeps the corpus.
_JSON_HEADERS = [
    (b"content-type", b"application/json"),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class JsonReply(Response):
    """Numbers that JSON lacks become null."""

    media_type = "application/json"

    def __init__(self, content: Any, status_code: int = 200) -> None:
        self.body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
        self.status_code, self.background = status_code, None
        self.raw_headers = [(b"content-length", b"%d" % len(self.body)), *_JSON_HEADERS]


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    reply = JsonReply({"error": message}, status)
    reply.headers.update(headers or {})
    return reply


def failure(error: CoocdbError) -> Response:
    """Whatever is not the request's fault is the store's."""
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
    return refusal(status, str(error).encode(errors="replace").decode())  # a path need not be UTF-8


async def on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, CoocdbError):
        return failure(error)
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    assert isinstance(error, RequestValidationError | ValidationError)
    faults = [
        f"{'.'.join(str(part) for part in fault['loc'] if part != 'query')[:80] or 'body'}: {fault['msg']}."
        for fault in error.errors()[:_SHOWN_FAULTS]
    ]
    return refusal(422, " ".join(faults))


HANDLED_ERRORS = CoocdbError, HTTPException, RequestValidationError, ValidationError
