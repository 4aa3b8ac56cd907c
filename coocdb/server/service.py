"""Where questions are answered: each from one generation, and none in the way of a quicker kind."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from coocdb import answers
from coocdb.errors import UnknownTermError
from coocdb.reader import Snapshot
from coocdb.server.limits import MAX_BODY_BYTES
from coocdb.server.replies import JsonReply
from coocdb.store import Store

Lane: TypeAlias = Literal["listing", "batch", "scan"]
Question: TypeAlias = Callable[[Snapshot], Any]

_THREADS: dict[Lane, int] = {"listing": 4, "batch": 2, "scan": 2}


class Service:
    """Single pairs are answered at once. Every other kind of question waits only for the threads of its own lane."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lanes = {lane: CapacityLimiter(n_threads) for lane, n_threads in _THREADS.items()}

    def at_once(self, question: Question) -> Response:
        def reply(snapshot: Snapshot) -> Response:
            try:
                return JsonReply(question(snapshot))
            except UnknownTermError as error:
                return JsonReply(answers.unknown(snapshot, error), 404)

        return answers.from_latest(self.store, reply)

    async def in_lane(self, lane: Lane, question: Question) -> Response:
        return await to_thread.run_sync(self.at_once, question, limiter=self._lanes[lane])


async def read_body(request: Request) -> bytes:
    """The body, whatever type it claims: `curl -d` calls JSON a form."""
    too_large = HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES >> 20} MiB. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return bytes(body).removeprefix(b"\xef\xbb\xbf")
