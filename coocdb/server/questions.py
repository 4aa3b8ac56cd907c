"""The parameters and bodies of requests, with their limits. Names are those of the command line."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field

from coocdb.coherence.measures import DEFINITIONS, MISSING_RULES
from coocdb.errors import UsageError
from coocdb.query.measures import MEASURES
from coocdb.server import limits
from coocdb.settings import MAX_WINDOW


def _choice(names: Any) -> Any:
    """Listed in the spec, but checked by the store, which also knows each one's other spellings."""
    return Field(max_length=32, json_schema_extra={"enum": list(names)})


Word = Annotated[str, Field(max_length=limits.MAX_WORD_CHARACTERS)]
Words = Annotated[list[Word], Field(max_length=limits.MAX_PAIRS, fail_fast=True)]
Top = Annotated[int, Field(ge=1, le=limits.MAX_LISTED, description="How many to list.")]
MinFrequency = Annotated[float, Field(ge=0, description="Leave out words seen fewer times than this.")]
PairMeasure = Annotated[str, _choice(MEASURES)]
Shift = Annotated[float, Field(ge=1e-9, le=1e9, description="s in PMI - ln s.")]
Smoothing = Annotated[float, Field(gt=0, le=1, description="Power of the second word's marginal in PMI.")]
ScoredWords = Annotated[int, Field(ge=2, le=limits.MAX_TOPIC_WORDS)]
Topic = Annotated[list[Word], Field(max_length=limits.MAX_TOPIC_WORDS, fail_fast=True)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)  # a mistyped option must not pass unnoticed

    modality: Word | None = Field(None, description="By default, the main one.")

    @classmethod
    def of_json(cls, body: bytes) -> Self:
        try:
            fields = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            raise UsageError(f"The body must be JSON in UTF-8: {error}.") from None
        # pydantic would describe every unknown field, of which there may be a million.
        if not isinstance(fields, dict) or len(fields) > len(cls.model_fields):
            raise UsageError(f"The body must be an object with no fields but {', '.join(cls.model_fields)}.")
        return cls.model_validate(fields)

    @classmethod
    def as_body(cls) -> dict[str, Any]:
        """For the spec of a route that reads its body itself."""
        return {"requestBody": {"required": True, "content": {"application/json": {"schema": cls.model_json_schema()}}}}


class Pair(Question):
    u: Word
    v: Word
    shift: Shift = 1
    smoothing: Smoothing = 1


class Pairs(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"u": ["owl", "owl"], "v": ["elk", "fox"]}]})

    u: Words = Field(description="Each pair's first word.")
    v: Words = Field(description="Each pair's second word.")
    measure: list[PairMeasure] = Field(["ppmi"], max_length=len(MEASURES), description="Each is given on tf and on df.")
    shift: Shift = 1
    smoothing: Smoothing = 1


class Neighbors(Question):
    word: Word
    top: Top = 10
    measure: PairMeasure = "logdice"
    counts: Literal["tf", "df"] = "tf"
    min_count: int | None = Field(None, ge=0, lt=2**53, description="By default 5, lowered to fill the list.")
    min_frequency: MinFrequency = 0
    shift: Shift = 1
    smoothing: Smoothing = 1


class Terms(Question):
    prefix: Word = ""
    top: Top = 20
    min_frequency: MinFrequency = 0


class OneWord(Question):
    word: Word
    top: Top = 10


class Concordance(Question):
    u: Word = Field(description="A word or a phrase.")
    v: Word | None = Field(None, description="Another, near the first.")
    top: int = Field(20, ge=1, le=limits.MAX_PASSAGES)
    offset: int = Field(0, ge=0, lt=2**53, description="How many passages to skip.")
    context: int = Field(6, ge=0, le=limits.MAX_CONTEXT, description="Tokens on each side.")
    window: int | None = Field(None, ge=1, le=MAX_WINDOW, description="By default, the store's.")


class Coherence(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"topics": [["owl", "elk", "fox"]]}]})

    topics: list[Topic] | None = Field(None, max_length=limits.MAX_TOPICS, fail_fast=True)
    text: str | None = Field(
        None, max_length=limits.MAX_TOPICS_CHARACTERS, description="In place of topics, what a topic file would hold."
    )
    measure: list[Annotated[str, _choice(DEFINITIONS)]] = Field(
        [], max_length=len(DEFINITIONS), description="By default c_npmi and ppmi_df."
    )
    width: Annotated[int, Field(ge=1, le=limits.MAX_WIDTH)] | Literal["document"] | None = None
    top: list[ScoredWords] | None = Field(
        [10], min_length=1, max_length=10, description="Words to score; null for all."
    )
    shift: Shift = 1
    missing: Annotated[str, _choice(MISSING_RULES)] = "floor"
    explain: bool = Field(False, description="Add the pairs of the topic that scores lowest.")


class ModelTopics(Question):
    top: ScoredWords = 10


class Similar(OneWord):
    why: int = Field(2, ge=0, le=limits.MAX_REASONS, description="How many shared dimensions to show.")
    to: Word | None = Field(None, description="The modality to search. By default, the main one.")
    similarity: Literal["cosine", "dot"] = "cosine"
