"""Routes for a saved model."""

from typing import Annotated, Any

from fastapi import FastAPI, Query, Response

from coocdb.answers import Answer
from coocdb.cli.commands.topics import model_answer
from coocdb.errors import DocumentsNotKeptError, UsageError
from coocdb.reader import Snapshot
from coocdb.server import questions, shapes
from coocdb.server.service import Service


def add_model_routes(app: FastAPI, service: Service, model: Any) -> None:
    @app.get("/topics", response_model=shapes.Topics)
    async def topics(asked: Annotated[questions.ModelTopics, Query()]) -> Response:
        """The model's topics. `coherence` scores them on the store, and is null where the store cannot."""

        def answer(snapshot: Snapshot) -> Answer:
            try:
                shown = model_answer(model, snapshot, asked.top, asked.modality)
            except (UsageError, DocumentsNotKeptError):
                shown = model_answer(model, None, asked.top, asked.modality)
            return shown | {"generation": snapshot.generation}

        return await service.in_lane("scan", answer)
