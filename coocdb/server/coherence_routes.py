"""Routes that score topics: coocdb's own, and Palmetto's."""

from typing import Annotated, Any, Literal
from urllib.parse import parse_qs

from fastapi import FastAPI, Query, Request, Response

from coocdb import answers
from coocdb.coherence.measures import options_for
from coocdb.coherence.topic_files import topics_in_text
from coocdb.coherence.topics import Topic, read_topics
from coocdb.errors import UsageError
from coocdb.query.view import is_encodable
from coocdb.reader import Snapshot
from coocdb.server import limits, questions, shapes
from coocdb.server.service import Service, read_body

PalmettoMeasure = Literal["npmi", "uci", "umass", "cv"]
_FORM = {"type": "object", "required": ["words"], "properties": {"words": {"type": "string"}}}


def add_coherence_routes(app: FastAPI, service: Service) -> None:
    @app.post("/coherence", response_model=shapes.Coherence, openapi_extra=questions.Coherence.as_body())
    async def coherence(request: Request) -> Response:
        """Score topics by one or several measures."""
        body = await read_body(request)
        return await service.in_lane("scan", lambda snapshot: _scores(snapshot, questions.Coherence.of_json(body)))

    @app.get("/service/{measure}", response_model=float)
    async def palmetto(measure: PalmettoMeasure, words: Annotated[str, Query(description="Spaced apart.")]) -> Response:
        """Palmetto's interface: one topic's score as a bare number. The header X-Generation has the generation."""
        topics, generation = _within_limits([Topic(0, words.split(None, limits.MAX_TOPIC_WORDS))]), 0

        def score(snapshot: Snapshot) -> float:
            nonlocal generation
            generation = snapshot.generation
            return snapshot.coherence(topics, measure, top=None).mean

        reply = await service.in_lane("scan", score)
        reply.headers["x-generation"] = str(generation)
        return reply

    form = {"requestBody": {"required": True, "content": {"application/x-www-form-urlencoded": {"schema": _FORM}}}}

    @app.post("/service/{measure}", response_model=float, openapi_extra=form)
    async def palmetto_form(measure: PalmettoMeasure, request: Request) -> Response:
        """The same with the words in a form, as older clients send them."""
        fields = parse_qs((await read_body(request))[: limits.MAX_TOPICS_CHARACTERS].decode(errors="replace"))
        return await palmetto(measure, " ".join(fields.get("words", ())))


def _scores(snapshot: Snapshot, asked: questions.Coherence) -> answers.Answer:
    if (asked.topics is None) == (asked.text is None):
        raise UsageError("Give either `topics`, as lists of words, or `text`, with a topic on each line.")
    topics = read_topics(asked.topics) if asked.text is None else _within_limits(topics_in_text(asked.text, "The text"))
    options: dict[str, Any] = asked.model_dump(exclude={"topics", "text", "measure", "explain"})
    answer = answers.coherence(snapshot, topics, asked.measure, **options)
    if asked.explain:
        lowest = min(answer["topics"], key=lambda topic: topic["score"])
        explained = snapshot.explain(lowest["words"], answer["measure"], **options_for(answer["measure"], options))
        answer["explanation"] = answers.explanation(explained)
    return answer


def _within_limits(topics: list[Topic]) -> list[Topic]:
    if len(topics) > limits.MAX_TOPICS:
        raise UsageError(f"A request takes at most {limits.MAX_TOPICS} topics, not {len(topics)}. Send them in parts.")
    for label, words in topics:
        if len(words) > limits.MAX_TOPIC_WORDS or max(map(len, words), default=0) > limits.MAX_WORD_CHARACTERS:
            raise UsageError(
                f"Topic {label!r:.60} is over the limit of {limits.MAX_TOPIC_WORDS} words, "
                f"or of {limits.MAX_WORD_CHARACTERS} characters in one. Send only its top words."
            )
        # JSON inside the text can spell what the answer's JSON cannot.
        if not is_encodable("".join([str(label), *words])) or (isinstance(label, int) and label.bit_length() > 63):
            raise UsageError(f"Topic {label!r:.60} has a lone surrogate, or a number past 64 bits as its label.")
    return topics
