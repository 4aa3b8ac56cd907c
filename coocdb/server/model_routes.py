"""Routes for a saved model."""

from typing import Annotated, Any

from fastapi import FastAPI, Query, Response

from coocdb.answers import Answer
from coocdb.errors import DocumentsNotKeptError, UsageError
from coocdb.model_answers import model_answer, similar_answer, tree_answer, vectors_of
from coocdb.reader import Snapshot
from coocdb.server import questions, shapes
from coocdb.server.service import Service


def add_model_routes(app: FastAPI, service: Service, model: Any) -> None:
    vectors_of(model)  # worked out once, before any client waits for them

    @app.get("/topics", response_model=shapes.Topics)
    async def topics(asked: Annotated[questions.ModelTopics, Query()]) -> Response:
        """The model's topics and their tree. `coherence` is on the store, or null if that cannot score them."""

        def answer(snapshot: Snapshot) -> Answer:
            try:
                shown = model_answer(model, snapshot, asked.top, asked.modality)
            except (UsageError, DocumentsNotKeptError):
                shown = model_answer(model, None, asked.top, asked.modality)
            return shown | tree_answer(model, asked.top, asked.modality) | {"generation": snapshot.generation}

        return await service.in_lane("scan", answer)

    @app.get("/similar", response_model=shapes.Similar)
    async def similar(asked: Annotated[questions.Similar, Query()]) -> Response:
        """The words nearest to a word in the model, and the dimensions that they share with it."""

        def answer(snapshot: Snapshot) -> Answer:
            options = asked.model_dump(exclude={"word"})
            return similar_answer(model, asked.word, **options) | {"generation": snapshot.generation}

        return await service.in_lane("listing", answer)
