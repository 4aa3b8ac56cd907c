"""Topics as people have them, turned into ranked word lists. Other libraries' objects are known by their attributes."""

import os
from collections.abc import Iterable, Mapping, Set
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from coocdb.errors import UsageError

_OUTLIERS = (-1, "-1")  # BERTopic's label for the documents that fit no topic
_WRAPPERS = ("topics", "topic_representations")
_WORD_KEYS = ("words", "top_words", "terms", "keywords")


class Topic(NamedTuple):
    label: int | str
    words: list[str]  # best first, without padding


def read_topics(given: Any, vocabulary: Any = None, top: int | None = None) -> list[Topic]:
    """Topics with at least their `top` words, and some to spare for repeats."""
    if isinstance(given, str | os.PathLike):
        from coocdb.coherence.topic_files import read_topic_file

        return read_topic_file(given)
    topics = _topics(given, vocabulary, None if top is None else 4 * top)
    if not topics:
        raise UsageError("There are no topics to score. Give at least one list of words.")
    return topics


def one_topic(given: Any) -> Topic:
    if isinstance(given, str):
        raise UsageError(f"A topic is a list of words, not the text {given[:60]!r}. Split it.")
    return Topic(0, _words(0, given))


def _topics(given: Any, vocabulary: Any, n_words: int | None) -> list[Topic]:
    if isinstance(given, Mapping):
        return _of_mapping(given, vocabulary, n_words)
    if hasattr(given, "columns") and hasattr(given, "to_numpy"):
        return _of_frame(given, vocabulary, n_words)
    if hasattr(given, "to_frame") and given.dtype.kind == "f":  # a pandas Series of words' weights
        return [one_topic(given)]
    if (topics := _of_model(given, vocabulary, n_words)) is not None:
        return topics
    if hasattr(given, "toarray") or getattr(getattr(given, "dtype", None), "kind", "") == "f":
        return _of_matrix(given, vocabulary, n_words)
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise UsageError(
            f"Cannot take topics from a {type(given).__name__}. Give lists of words, a matrix with its vocabulary, "
            "a file's path, or a model that has been fitted."
        )
    rows = list(given)
    if all(isinstance(row, Topic) for row in rows):
        return rows
    if vocabulary is not None and rows and all(map(_is_numbers, rows)):
        return _of_matrix(rows, vocabulary, n_words)
    if rows and all((isinstance(row, str) and len(row.split()) < 2) or _is_weighted_word(row) for row in rows):
        return [Topic(0, _words(0, rows))]
    return _labelled(_with_label(number, row) for number, row in enumerate(rows))


def _labelled(rows: Iterable[tuple[Any, Any]]) -> list[Topic]:
    return [
        Topic(int(label) if isinstance(label, Integral) else str(label), _words(label, row))
        for label, row in rows
        if label not in _OUTLIERS
    ]


def _with_label(number: int, row: Any) -> tuple[Any, Any]:
    if isinstance(row, tuple | list) and len(row) == 2:
        if isinstance(row[0], Integral) and (isinstance(row[1], list) or _is_formula(row[1])):
            return row[0], row[1]  # gensim's show_topics
        if isinstance(row[0], list) and isinstance(row[1], Real):
            return number, row[0]  # gensim's top_topics
    if isinstance(row, Mapping) and _words_key(row):
        return next((row[key] for key in ("label", "id", "topic") if key in row), number), row
    return number, row


def _of_mapping(given: Mapping[Any, Any], vocabulary: Any, n_words: int | None) -> list[Topic]:
    for key in _WRAPPERS:
        inner = given.get(key)
        if isinstance(inner, Mapping) or (isinstance(inner, list) and not any(isinstance(one, str) for one in inner)):
            return _topics(inner, vocabulary, n_words)
    if given and (_words_key(given) or all(isinstance(weight, Real) for weight in given.values())):
        return [Topic(0, _words(0, given))]
    return _labelled(given.items())


def _of_frame(frame: Any, vocabulary: Any, n_words: int | None) -> list[Topic]:
    from coocdb.coherence.topic_files import topics_of_table

    values, columns = frame.to_numpy(), list(frame.columns)
    if "Representation" in columns and "Topic" in columns:  # BERTopic's get_topic_info
        return _labelled(zip(frame["Topic"], frame["Representation"], strict=True))
    if values.dtype.kind not in "fiu":
        cells = [["" if _is_padding(cell) else str(cell) for cell in row] for row in values.tolist()]
        return topics_of_table(cells, list(map(str, columns)))
    rows = list(getattr(frame, "index", ()))
    if vocabulary is None and all(isinstance(one, str) for one in rows) and len(rows) > len(columns):
        return _of_matrix(values.T, rows, n_words)  # a column for each topic, as BigARTM's get_phi gives
    named = vocabulary is None and all(isinstance(one, str) for one in columns)
    return _of_matrix(values, columns if named else vocabulary, n_words)


def _of_model(model: Any, vocabulary: Any, n_words: int | None) -> list[Topic] | None:
    if hasattr(model, "steps") and hasattr(model.steps[-1][1], "components_"):  # a scikit-learn pipeline
        return _of_matrix(model[-1].components_, model[:-1] if vocabulary is None else vocabulary, n_words)
    if hasattr(model, "components_"):
        names = (getattr(model, name, None) for name in ("terms_", "feature_names_in_"))
        return _of_matrix(
            model.components_, next((one for one in (vocabulary, *names) if one is not None), None), n_words
        )
    if hasattr(model, "topic_representations_"):  # BERTopic
        return _labelled((model.topic_representations_ or {}).items())
    if hasattr(model, "get_topics") and hasattr(model, "id2word"):  # gensim
        matrix = model.get_topics()
        signed = hasattr(model, "projection")  # the sign of an LSI topic is arbitrary
        return _of_matrix(
            abs(matrix) if signed else matrix, model.id2word if vocabulary is None else vocabulary, n_words
        )
    if hasattr(model, "get_topic_words") and hasattr(model, "used_vocabs"):  # tomotopy
        if not model.global_step:  # asking it for words would end the process
            raise UsageError("The tomotopy model has not been trained. Call its train method first.")
        if type(model).__name__ in ("DTModel", "HPAModel", "MGLDAModel"):
            raise UsageError(
                f"A {type(model).__name__} has topics of several kinds or times. "
                "Give a list of those to score, each from get_topic_words."
            )
        live = filter(getattr(model, "is_live_topic", lambda _: True), range(getattr(model, "k2", model.k)))
        return _labelled((one, model.get_topic_words(one, top_n=n_words or len(model.used_vocabs))) for one in live)
    return None


def _of_matrix(matrix: Any, vocabulary: Any, n_words: int | None) -> list[Topic]:
    terms = _terms(vocabulary)
    try:
        rows: Any = matrix.tocsr() if hasattr(matrix, "tocsr") else np.atleast_2d(np.asarray(matrix))
    except ValueError:
        raise UsageError("The rows of the topic-word matrix differ in length.") from None
    if rows.ndim != 2 or len(terms) not in rows.shape:
        raise UsageError(
            f"The matrix has shape {rows.shape} and the vocabulary has {len(terms):,} words. They must agree."
        )
    rows = rows if rows.shape[1] == len(terms) else rows.T
    topics = []
    for number in range(rows.shape[0]):
        weights = (rows[[number]].toarray()[0] if hasattr(rows, "toarray") else rows[number]).astype(np.float64)
        if np.isnan(weights).any():
            raise UsageError(f"Topic {number} has weights that are not numbers (NaN). Check the model's training.")
        indices = np.flatnonzero(weights)  # a word of no weight is not in the topic
        if n_words is not None and len(indices) > n_words:
            indices = indices[weights[indices] >= np.partition(weights[indices], -n_words)[-n_words]]
        best = indices[np.argsort(-weights[indices], kind="stable")][:n_words]
        topics.append(Topic(number, _words(number, [terms[index] for index in best.tolist()])))
    return topics


def _terms(vocabulary: Any) -> Any:
    """Something that gives the word for a column's number."""
    if hasattr(vocabulary, "get_feature_names_out"):
        try:
            return vocabulary.get_feature_names_out()
        except (AttributeError, ValueError) as error:
            raise UsageError(f"The vectorizer gives no words ({error}). Pass the fitted one.") from error
    if isinstance(vocabulary, Mapping):
        if all(isinstance(key, str) for key in vocabulary):
            vocabulary = {number: word for word, number in vocabulary.items()}
        if sorted(vocabulary) != list(range(len(vocabulary))):
            raise UsageError("The vocabulary must number its words from 0, without gaps, as the matrix's columns are.")
        return vocabulary
    if isinstance(vocabulary, str | Set) or not isinstance(vocabulary, Iterable):
        raise UsageError(
            "A topic-word matrix needs the words of its columns. Pass vocabulary=, as a list in column order, "
            "a dict, or the fitted vectorizer."
        )
    return vocabulary if isinstance(vocabulary, list) else list(vocabulary)


def _words(label: Any, topic: Any) -> list[str]:
    if type(topic) is not list or set(map(type, topic)) != {str}:
        topic = _ranked(label, topic)
    return list(filter(None, map(str.strip, topic)))


def _ranked(label: Any, topic: Any) -> list[str]:
    if _is_formula(topic):
        from coocdb.coherence.topic_files import split_words

        return split_words(topic)
    if isinstance(topic, Mapping):
        topic = topic[key] if (key := _words_key(topic)) else topic
    if hasattr(topic, "items") and all(isinstance(weight, Real) for _, weight in topic.items()):
        topic = topic.items() if any(isinstance(word, str) for word, _ in topic.items()) else topic
    elif isinstance(topic, Set):
        raise UsageError(f"Topic {label} is a set, which has no order to take the top words from. Give a list.")
    if isinstance(topic, str | bytes | Mapping) or not isinstance(topic, Iterable):
        raise UsageError(f"Topic {label} is {topic!r:.60}. Give each topic as a list of words, in a list of topics.")
    entries = [_unpacked(entry) for entry in topic if not _is_padding(entry)]
    if all(map(_is_weighted_word, entries)):
        pairs = [entry[::-1] if isinstance(entry[0], Real) else entry for entry in entries]
        entries = [word for word, _ in sorted(pairs, key=lambda pair: -pair[1])]
    for entry in entries:
        if not isinstance(entry, str):
            raise UsageError(
                f"Topic {label} holds {entry!r:.60}, which is not a word. Give words, (word, weight) pairs, "
                "or rows of weights with vocabulary=."
            )
    return list(map(str, entries))


def _unpacked(entry: Any) -> Any:
    """{"word": "owl", "weight": 0.6} as a pair."""
    return tuple(entry.values()) if isinstance(entry, Mapping) and _is_weighted_word(tuple(entry.values())) else entry


def _words_key(topic: Mapping[Any, Any]) -> str | None:
    """The key under which a record of one topic has its words."""
    others_are_lists = len(topic) > 1 and all(
        isinstance(one, list) and one and isinstance(one[0], str) for one in topic.values()
    )
    return (
        None
        if others_are_lists
        else next((key for key in _WORD_KEYS if isinstance(topic.get(key), list | tuple)), None)
    )


def _is_padding(entry: Any) -> bool:
    return entry is None or (isinstance(entry, float) and np.isnan(entry))


def _is_weighted_word(entry: Any) -> bool:
    return (
        isinstance(entry, tuple | list)
        and len(entry) == 2
        and any(
            isinstance(word, str) and isinstance(weight, Real) and not _is_padding(weight) and not _is_formula(word)
            for word, weight in (entry, entry[::-1])
        )
    )


def _is_numbers(row: Any) -> bool:
    return isinstance(row, list | tuple | np.ndarray) and len(row) > 0 and isinstance(row[0], Real)


def _is_formula(topic: Any) -> bool:
    """Whether this is how gensim prints a topic: 0.6*"owl" + 0.4*"elk"."""
    return isinstance(topic, str) and "*" in topic and " + " in topic
