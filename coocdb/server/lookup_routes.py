"""Routes for words and pairs."""

from functools import partial
from typing import Annotated
from urllib.parse import unquote_plus

from fastapi import FastAPI, Query, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from coocdb import answers
from coocdb.errors import CoocdbError
from coocdb.reader import Snapshot
from coocdb.server import questions, shapes
from coocdb.server.limits import MAX_WORD_CHARACTERS
from coocdb.server.replies import failure
from coocdb.server.service import Service, read_body


def add_lookup_routes(app: FastAPI, service: Service, model_kind: str | None) -> None:
    @app.get("/info", response_model=shapes.Info)
    async def info() -> Response:
        """The store's sizes, settings and batches, and the kind of model served with it."""
        return await service.in_lane("listing", lambda _: answers.info(service.store) | {"model": model_kind})

    @app.get("/pair", response_model=shapes.Pair)
    async def pair(asked: Annotated[questions.Pair, Query()]) -> Response:
        """A pair's counts and every association measure. Minus infinity is null."""
        options = asked.model_dump(exclude={"u", "v"})
        return service.at_once(partial(answers.pair, first=asked.u, second=asked.v, **options))

    @app.post("/pairs", response_model=shapes.Pairs, openapi_extra=questions.Pairs.as_body())
    async def pairs(request: Request) -> Response:
        """Many pairs, as columns. One with an unknown word has `known` false, counts of 0 and scores of null."""
        body = await read_body(request)

        def answer(snapshot: Snapshot) -> answers.Answer:
            asked = questions.Pairs.of_json(body)
            return answers.pairs(
                snapshot, asked.u, asked.v, asked.measure, asked.shift, asked.smoothing, asked.modality
            )

        return await service.in_lane("batch", answer)

    @app.get("/neighbors", response_model=shapes.Neighbors)
    async def neighbors(asked: Annotated[questions.Neighbors, Query()]) -> Response:
        """The words most associated with a word, best first."""
        return await service.in_lane("listing", partial(answers.neighbors, **dict(asked)))

    @app.get("/terms", response_model=shapes.Terms)
    async def terms(asked: Annotated[questions.Terms, Query()]) -> Response:
        """The most frequent words, or those of them with a prefix."""
        return await service.in_lane("listing", partial(answers.terms, **dict(asked)))

    @app.get("/spellings", response_model=shapes.Spellings)
    async def spellings(asked: Annotated[questions.OneWord, Query()]) -> Response:
        """The terms that a mistyped word may stand for."""
        return await service.in_lane("scan", partial(answers.spellings, **dict(asked)))

    @app.get("/concordance", response_model=shapes.Concordance)
    async def concordance(asked: Annotated[questions.Concordance, Query()]) -> Response:
        """The passages behind a word, a phrase or a pair, in text order."""
        options = asked.model_dump(exclude={"u", "v"})
        return await service.in_lane("scan", partial(answers.concordance, first=asked.u, second=asked.v, **options))


class PairShortcut:
    """Answers a plain `GET /pair?u=&v=` ahead of FastAPI, whose routing and checks cost several times the lookup."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") == "/pair" and scope.get("method") == "GET":
            query = scope["query_string"].decode("latin-1")
            first, found, second = query.partition("&v=")
            if found and first.startswith("u=") and query.count("&") == 1 and len(query) <= MAX_WORD_CHARACTERS:
                first, second = unquote_plus(first[2:]), unquote_plus(second)
                try:
                    reply = self._service.at_once(lambda snapshot: answers.pair(snapshot, first, second))
                except CoocdbError as error:
                    reply = failure(error)
                return await reply(scope, receive, send)
        await self._app(scope, receive, send)
