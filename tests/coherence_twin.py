"""The authority on coherence: every window is listed and searched."""

import math
from itertools import combinations
from statistics import fmean

from tests.twin import Twin

EPSILON = 1e-12
WIDTHS = {"c_npmi": 10, "c_uci": 10, "c_v": 110, "u_mass": "document"}


def holds(field, phrase):
    tokens = phrase.split()
    return any(field[start : start + len(tokens)] == tokens for start in range(len(field)))


def windows(documents, width, bags=()):
    """Each window as a list of fields. A document is a list of tokens or a tuple of such lists."""
    fielded = [[field for field in (one if isinstance(one, tuple) else (one,)) if field] for one in documents]
    if width == "document":
        return [fields for fields in fielded if fields] + [[[token] for token in bag] for bag in bags if bag]
    fields = [field for document in fielded for field in document]
    return [[field[start : start + width]] for field in fields for start in range(max(len(field) - width, 0) + 1)]


def coherence(documents, topic, measure, width=None, window=None, shift=1, bags=()):
    """The score of a topic of distinct words and phrases, and those that are missing."""
    if measure in WIDTHS:
        units = windows(documents, width or WIDTHS[measure], bags)
        having = {u: {n for n, unit in enumerate(units) if any(holds(field, u) for field in unit)} for u in topic}
        own = {u: len(having[u]) / len(units) for u in topic}
        joint = {(u, v): len(having[u] & having[v]) / len(units) for u in topic for v in topic}
    else:
        twin = Twin(documents, window)
        pairs, marginals = (twin.tf, twin.tf_marginal) if measure.endswith("tf") else (twin.df, twin.document_frequency)
        total = (twin.tf.total() if measure.endswith("tf") else len(twin.documents)) or 1
        own = {u: marginals[u] / total for u in topic}
        joint = {(u, v): pairs[u, v] / total for u in topic for v in topic}
    floor = 0 if measure.startswith("ppmi") else -1 if measure in ("c_npmi", "c_v") else math.log(EPSILON)
    known, missing = [u for u in topic if own[u]], [u for u in topic if not own[u]]

    def value(u, v):
        if u in missing or v in missing:
            return floor
        if measure.startswith("ppmi"):
            return max(0, math.log(joint[u, v] / own[u] / own[v] / shift)) if joint[u, v] else 0
        if measure == "u_mass":
            return math.log((joint[u, v] + EPSILON) / own[u])
        pmi = math.log((joint[u, v] + EPSILON) / own[u] / own[v])
        if measure in ("c_npmi", "c_v"):
            return 1 if joint[u, v] == 1 else pmi / -math.log(joint[u, v] + EPSILON)
        return pmi

    if len(known) < 2:
        return floor, missing
    if measure != "c_v":
        return fmean(value(u, v) for u, v in combinations(topic, 2)), missing
    rows = [[value(u, v) for v in known] for u in known]
    whole = [sum(column) for column in zip(*rows, strict=True)]
    cosines = [
        sum(a * b for a, b in zip(row, whole, strict=True)) / math.hypot(*row) / math.hypot(*whole) for row in rows
    ]
    return fmean(cosines + [floor] * len(missing)), missing
