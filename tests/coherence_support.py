"""Stores of shapes that plain text cannot give."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from coocdb.corpus.chunk import Chunk


def add_fielded(store, documents, bag=False, titles=None):
    """Add documents that are tuples of fields."""

    def read_objects(_, tokenizer, *options):
        fields = tokenizer.encode_lists([field for document in documents for field in document])
        numbers = np.repeat(np.arange(len(documents)), [len(document) for document in documents])
        fields = replace(fields, documents=numbers, weights=np.full(len(fields.ids), 0.5) if bag else None)
        yield lambda: Chunk(len(documents), [fields], titles or {})

    with patch("coocdb.ingest.addition.read_objects", read_objects):
        store.add([])


# A decorator that leaves each addition a segment of its own.
unmerged = patch("coocdb.ingest.addition.first_to_merge", lambda live, new: len(live))
