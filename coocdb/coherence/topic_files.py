"""Files of topics: JSON, a topic a line, or a table."""

import csv
import json
import re
from collections import defaultdict
from typing import Any

from coocdb.coherence.topics import Topic, read_topics
from coocdb.corpus.files import Content, FileLike, InputFile
from coocdb.corpus.text import require_text
from coocdb.errors import InputError, UsageError

MAX_FILE_BYTES = 1 << 28

_JSON = re.compile(r"""\s*(\{|\[(?!\[')\s*([\[{"\]]|$))""")
_NOT_TOPICS = re.compile(r"^(# .*|```\w*|sep=.)$", re.MULTILINE)  # comments, and what Markdown and Excel add
_NUMBER = r"[-+]?(?:\d++(?:[.,]\d++)?|\.\d++)(?:[eE][-+]?\d++)?"
_TOPIC_NAME = r"topic[ _#]*(-?\d+)"
_LABEL = re.compile(rf"\s*(?:{_TOPIC_NAME}\s*:?|(-?\d+)[:.)]|([^\s,;:'\"]+):)\s+(?=\S)", re.IGNORECASE)
_FORMULA_TERM = re.compile(rf'(?<![\d.]){_NUMBER}\*(?:"(.{{1,1024}}?)"|(\S{{1,1024}}+))(?= \+ |\W{{0,4}}$)')
_WEIGHTED_WORD = re.compile(r"(.+?)\s*(?::\s*|\s\()-?\d*\.\d+(?:e-?\d+)?\)?")
_is_number = re.compile(_NUMBER).fullmatch
_WORDS_COLUMN = re.compile(r"representation|(top[ _]?|key)?(word|term|token)s?|(word|term|top|w|rank)?[ _]?\d+")
_LABEL_COLUMN = re.compile(r"topic([ _]?(id|no|number))?|id|label|name|")
_WEIGHT_COLUMN = re.compile(r"weight|beta|phi|prob(ability)?")
_OTHER_COLUMN = re.compile(r"count|size|rank|rating|score|coherence|representative_docs")


def read_topic_file(file: FileLike) -> list[Topic]:
    """The topics of a UTF-8 file, compressed or not; "-" is standard input."""
    source = InputFile(file)
    with Content(source) as content:
        data = content.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{source.name} is over {MAX_FILE_BYTES >> 20} MiB. Save only each topic's top words.")
    require_text(data, source.name, 1)
    return topics_in_text(data.decode("utf-8"), source.name)


def topics_in_text(text: str, name: str) -> list[Topic]:
    """`name` stands for the text in messages."""
    text = _NOT_TOPICS.sub("", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    try:
        topics = _of_json(text) if _JSON.match(text) else _of_lines(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Save it again.") from None
    except (UsageError, csv.Error, RecursionError) as error:
        raise InputError(f"{name}: {error}") from None
    if not any(topic.words for topic in topics):
        raise InputError(f"{name} is empty: it has no topics. Put the words of one topic on each line.")
    return topics


def _of_json(text: str) -> list[Topic]:
    values: list[Any] = []
    decoder, spaces, offset = json.JSONDecoder(), re.compile(r"\s*"), 0
    while (offset := spaces.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        value, offset = decoder.raw_decode(text, offset)
        values.append(value)
    return read_topics(values[0] if len(values) == 1 else values)


def _of_lines(text: str) -> list[Topic]:
    if text.startswith("[["):  # as Python prints a list of lists
        text = re.sub(r"\],\s*\[", "]\n[", text.strip()[1:-1])
    text = re.sub(rf"(?im)^({_TOPIC_NAME}:) *\n++(?!{_TOPIC_NAME})", r"\1 ", text)  # a label above its words
    rows = [_cells(line) for line in text.split("\n")]
    rows = [row for row in rows if any(row)]
    first = next((number for number, row in enumerate(rows) if any(row[1:])), 0)
    titles = [" ".join(filter(None, row)) for row in rows[:first]]
    if 0 < first < 4 and _is_header(rows[first]):
        rows = rows[first:]
    elif 0 < first < len(rows) - 1 and min(map(len, rows[first:])) > max(len(title.split()) for title in titles):
        raise UsageError(
            f"{titles[0]!r:.60} may be a title or a topic. Delete it, or part its words as the others are."
        )
    if len(rows) > 1 and _is_matrix(rows):
        return _of_matrix(rows[0], rows[1:])
    if rows and _is_header(rows[0]):
        return [topic for topic in topics_of_table(rows[1:], rows[0]) if topic.words]
    topics = _of_plain_rows(rows)
    if topics and all(map(_are_weights, (topic.words for topic in topics))):
        raise UsageError("These are weights without their words. Add a first row of words, and part cells by commas.")
    return topics


def _are_weights(cells: list[str]) -> bool:
    return all(map(_is_number, cells)) and not all(map(str.isdecimal, cells))


def _is_matrix(rows: list[list[str]]) -> bool:
    header = rows[0]
    return (
        len(header) > 2
        and (_is_header(header) or not any(map(_are_weights, ([cell] for cell in header))))
        and all(len(row) == len(header) and all(map(_is_number, row[1:])) for row in rows[1:])
        and any(_are_weights(row[1:]) for row in rows[1:])
        and not any(_WEIGHT_COLUMN.fullmatch(name.lower()) for name in header if len(header) < 5)
    )


def _of_matrix(header: list[str], rows: list[list[str]]) -> list[Topic]:
    """Weights, with the words in the first row, or in the first column under a row of topics' names."""
    labels = [row[0] for row in rows]
    if _is_header(header) or (len(rows) > len(header) and not all(map(_is_number, labels))):
        columns = zip(*(row[1:] for row in rows), strict=True)
        return read_topics([list(map(_weight, column)) for column in columns], labels)
    first = int(not header[0] or not all(map(_is_number, labels)) or _are_labels(labels))
    return read_topics([list(map(_weight, row[first:])) for row in rows], header[first:])


def split_words(line: str) -> list[str]:
    """The words of one topic, written in one piece."""
    if terms := _FORMULA_TERM.findall(line):
        return [quoted or plain for quoted, plain in terms]
    if line.startswith("[") and line.endswith("]"):  # as Python prints a list
        return [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", line) if single or double]
    delimiter = _delimiter(line)
    return list(filter(None, _split(line, delimiter) if delimiter else line.split()))


def _cells(line: str) -> list[str]:
    """A line's cells. Words that only spaces part stay in one."""
    if line.count('"') % 2 and re.search(r'[,\t]"[^ ,\t]|[^ ,\t]"[,\t]', line):
        raise UsageError(f"A quote is left open in {line!r:.60}. Keep each topic on one line.")
    if "\t" not in line and (label := _LABEL.match(line)):
        return [f"{next(filter(None, label.groups()))}:", line[label.end() :].strip()]
    if line.startswith(("(", "[")) and len(words := split_words(line.strip())) > 1:
        return words
    delimiter = _delimiter(line.strip())
    return _split(line, delimiter) if delimiter else [line.strip()]


def _delimiter(line: str) -> str | None:
    if "\t" in re.sub(r'"[^"]*"', "", line):
        return "\t"
    tokens = line.split()
    # Among words that spaces part, a comma may be a word itself or lie inside a number.
    if len(tokens) > 1 and not set(tokens[1::2]) <= {",", ";"}:
        line = " ".join(token for token in tokens if not re.fullmatch(r"[,;]|\d{1,3}(,\d{3})+", token))
    unquoted = re.sub(r'"[^"]*"', "", line)
    delimiter = max(";,", key=re.sub(r"\d,\d", "", unquoted).count)  # not counting decimal commas
    return next((one for one in (delimiter, ",") if one in unquoted), None)


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _is_header(row: list[str]) -> bool:
    names = [name.lower() for name in row]
    named = [name for name in names if name]
    if named == list(map(str, range(len(named)))) or all(re.fullmatch(_TOPIC_NAME, name) for name in named):
        return len(named) > 1
    rest = names[1:] if _LABEL_COLUMN.fullmatch(names[0]) else names
    if len(rest) > 1 and all(re.fullmatch(r"(word|term|top|w|rank)[ _]?\d+", name) for name in rest if name):
        return not all(re.fullmatch(r"w\d+", name) for name in names)
    patterns = _WORDS_COLUMN, _LABEL_COLUMN, _WEIGHT_COLUMN, _OTHER_COLUMN
    n_usual = sum(any(one.fullmatch(name) for one in patterns) and not name.isdecimal() for name in named)
    is_labelled = any(map(_LABEL_COLUMN.fullmatch, named)) and any(map(_WORDS_COLUMN.fullmatch, named))
    return n_usual == len(named) or (is_labelled and 2 * n_usual > len(named))


def topics_of_table(rows: list[list[str]], header: list[str]) -> list[Topic]:
    """A row for each topic, unless the header says that topics are columns, or that a row is one word."""
    names = [name.lower() for name in header]
    columns = [[row[index] if index < len(row) else "" for row in rows] for index in range(len(names))]
    in_columns = [
        Topic(int(number[1]), _without_weights(column))
        for name, column in zip(names, columns, strict=True)
        if (number := re.fullmatch(_TOPIC_NAME, name))
    ]
    if in_columns:
        return in_columns
    by_rank = sorted(zip(names, columns, strict=True), key=lambda named: int("0" + re.sub(r"\D", "", named[0])[:9]))
    words, weights = (
        [column for name, column in by_rank if pattern.fullmatch(name)] for pattern in (_WORDS_COLUMN, _WEIGHT_COLUMN)
    )
    naming = [index for index, name in enumerate(names) if _LABEL_COLUMN.fullmatch(name)]
    if len(names) == 1:
        return _of_plain_rows(rows)
    if not words:
        raise UsageError(
            f"Cannot tell where the words are from the columns {', '.join(header):.80}. "
            "Name their column 'words', or name a column for each topic 'topic 0', 'topic 1' and so on."
        )
    labels = columns[min(naming, key=lambda index: not names[index])] if naming else list(map(str, range(len(rows))))
    if len(words) > 1:
        return _labelled(labels, [list(row) for row in zip(*words, strict=True)])
    if len(set(labels)) == len(labels):
        if _WORDS_COLUMN.fullmatch(names[-1]) and any(any(row[len(names) :]) for row in rows):
            return _labelled(labels, [row[len(names) - 1 :] for row in rows])  # the words run on past the header
        return _labelled(labels, list(map(split_words, words[0])))
    grouped = defaultdict(list)
    for row in sorted(range(len(rows)), key=lambda row: -_weight(weights[0][row]) if weights else 0):
        grouped[labels[row]].append(words[0][row])
    order = list(dict.fromkeys(labels))
    return _labelled(order, [grouped[label] for label in order])


def _weight(cell: str) -> float:
    if not _is_number(cell):
        raise UsageError(f"The weight {cell[:60]!r} is not a number. Give each word its weight, or drop the column.")
    return float(cell.replace(",", "."))


def _of_plain_rows(rows: list[list[str]]) -> list[Topic]:
    labels, firsts = (
        list(map(str, range(len(rows)))),
        [row[0].split(" ")[0] if len(row) == 1 else row[0] for row in rows],
    )
    # Where every word is a number, the first ones are no labels.
    if _are_labels(firsts) and not all(re.fullmatch(r"[\d ]+", " ".join(row)) for row in rows):
        labels = [first.removesuffix(":") for first in firsts]
        rows = [row[1:] if len(row) > 1 else [row[0].partition(" ")[2]] for row in rows]
    filled = [[cell for cell in row if cell] for row in rows]
    # MALLET's keys and rated sets have all the words in one cell, and numbers beside it.
    texts = [[cell for cell in row if not _is_number(cell)] for row in filled]
    if all(len(own) == 1 and len(split_words(own[0])) > 1 for own in texts):
        return _labelled(labels, [split_words(own[0]) for own in texts])
    if all(len(row) == 2 and len(split_words(row[1])) > 3 for row in filled):
        return _labelled([row[0] for row in filled], [split_words(row[1]) for row in filled])
    return _labelled(labels, [split_words(row[0]) if len(row) == 1 else row for row in filled])


def _are_labels(firsts: list[str]) -> bool:
    if all(re.fullmatch(rf".+:|{_TOPIC_NAME}", first, re.IGNORECASE) for first in firsts):
        return True
    starts = (-1, 0, 1) if len(firsts) > 1 else (0,)
    return any(firsts == list(map(str, range(start, start + len(firsts)))) for start in starts)


def _labelled(labels: list[str], word_lists: list[list[str]]) -> list[Topic]:
    numbers = [re.fullmatch(r"(?:topic[ _#]*)?(-?\d{1,9})", label, re.IGNORECASE) for label in labels]
    return [
        Topic(int(number[1]) if number else label, _without_weights(words))
        for label, number, words in zip(labels, numbers, word_lists, strict=True)
        if label != "-1"
    ]


def _without_weights(cells: list[str]) -> list[str]:
    """The words of "owl:0.6 elk:0.4", "owl (0.6), elk (0.4)" or "owl,0.6,elk,0.4"."""
    words = [cell.strip() for cell in cells if cell.strip()]
    weighted = [match[1] for word in words if len(word) < 2000 and (match := _WEIGHTED_WORD.fullmatch(word))]
    if len(weighted) == len(words):
        return weighted
    alternate = len(words) > 3 and all(re.fullmatch(r"\(?-?\d*[.,]\d+(e-?\d+)?\)?", one) for one in words[1::2])
    return words[::2] if alternate else words
