"""The answers, as the OpenAPI spec describes them. `coocdb.answers` makes them."""

from typing import Any, get_type_hints

from pydantic import BaseModel, create_model

from coocdb import answers
from coocdb.coherence.report import Explanation, PairScore, TopicScore, WordScore
from coocdb.query.concordance import Passage
from coocdb.query.pair_columns import columns_of
from coocdb.query.results import Batch, Neighbor, StoreInfo, TermEntry
from coocdb.vectors import space


def _shape(name: str, fields: dict[str, Any], optional: dict[str, Any] | None = None) -> type[BaseModel]:
    required: dict[str, Any] = {field: (kind, ...) for field, kind in fields.items()}
    others: dict[str, Any] = {field: (kind, None) for field, kind in (optional or {}).items()}
    return create_model(name, **required, **others)


def _list_of(record: type, **more: Any) -> Any:
    return list[_shape(record.__name__, get_type_hints(record) | more)]  # type: ignore[misc]


def _answer(name: str, optional: dict[str, Any] | None = None, **fields: Any) -> type[BaseModel]:
    return _shape(name, fields | {"generation": int}, optional)


_SCORES: dict[str, Any] = dict.fromkeys(columns_of(answers.PAIR_MEASURES), float | None)
_EXPLANATION = get_type_hints(Explanation) | {"words": _list_of(WordScore), "pairs": _list_of(PairScore)}

Error = _shape("Error", {"error": str}, {"word": str, "generation": int})
Info = _answer("Info", **get_type_hints(StoreInfo), batches=_list_of(Batch), model=str | None)
Pair = _answer("Pair", u=str, v=str, tf=int, df=int, **_SCORES)
Pairs = _answer("Pairs", dict.fromkeys(_SCORES, list[float | None]), known=list[bool], tf=list[int], df=list[int])
Neighbors = _answer("Neighbors", word=str, measure=str, counts=str, neighbors=_list_of(Neighbor))
Terms = _answer("Terms", terms=_list_of(TermEntry))
Spellings = _answer("Spellings", word=str, spellings=list[str])
Concordance = _answer("Concordance", u=str, v=str | None, passages=_list_of(Passage), more=bool)
Coherence = _answer(
    "Coherence",
    {"explanation": _shape("Explanation", _EXPLANATION)},
    measure=str,
    mean=float,
    coverage=float,
    diversity=float,
    settings=dict[str, Any],
    matched=dict[str, str],
    topics=_list_of(TopicScore, scores=dict[str, float]),
    measures=dict[str, Any],
    left_out=dict[str, str],
)
Topics = _answer(
    "Topics",
    topics=list[list[str]],
    probabilities=list[list[float]],
    shares=list[float | None],
    coherence=dict[str, Any] | None,
    levels=list[int],
    tree=list[dict[str, Any]],
)
Similar = _answer("Similar", words=list[str], similar=_list_of(space.Similar, shared=_list_of(space.Shared)))
