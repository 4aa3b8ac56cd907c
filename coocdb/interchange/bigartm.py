"""The four co-occurrence files of BigARTM 0.10.1, and their vocabulary."""

import json
import re
from copy import copy
from typing import BinaryIO

from sqlalchemy import select

from coocdb.interchange.selection import Selection
from coocdb.interchange.text_rows import RowText, percent_escaped
from coocdb.query.measures import measure_of
from coocdb.settings import DEFAULT_MODALITY
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog

FILES = ("cooc_tf.txt", "cooc_df.txt", "ppmi_tf.txt", "ppmi_df.txt", "vocab.txt")
NOT_IN_VOWPAL_WABBIT = re.compile(r"[ \t-\r\0:]|^\|")
_DIGITS = 6


def modalities_named_in_files(catalog: Catalog) -> set[str]:
    """The modalities that Vowpal Wabbit sources spelled out."""
    options = schema.sources.c.options
    rows = catalog.rows(select(options).where(options.contains('"names"')).distinct())
    return {name for (text,) in rows for name in json.loads(text).get("names", ())}


def write_bigartm(
    selection: Selection,
    files: list[BinaryIO],
    modality: str | None,
    shift: float,
    smoothing: float,
    min_df: int | None,
) -> None:
    generation, views = selection.generation, selection.views()
    tf_total = sum(view.tf_total for view in views)
    n_documents = sum(segment.header.n_documents for segment in generation.segments)
    named = modalities_named_in_files(generation.catalog)
    for view in views if modality is None else [generation.view(modality)]:
        # The user's batches have text that named no modality in BigARTM's default class.
        is_default = view.name == DEFAULT_MODALITY and view.name not in named
        (name,) = percent_escaped([view.name], NOT_IN_VOWPAL_WABBIT)
        prefix, suffix = ("", "") if is_default else (f"|{name} ", f" {name}")
        view = copy(view)
        view.tf_total, view.df_total = tf_total, n_documents  # BigARTM's span all modalities
        measures = [measure_of("count", counts) for counts in ("tf", "df")]
        measures += [measure_of("ppmi", counts, shift, smoothing) for counts in ("tf", "df")]
        text = None
        for measure, file in zip(measures, files, strict=False):
            matrix = selection.matrix(view, measure, min_df if measure.counts == "df" else None)
            if text is None:
                words = selection.note_terms(matrix.terms, percent_escaped(matrix.terms, NOT_IN_VOWPAL_WABBIT))
                files[-1].write("".join(f"{word}{suffix}\n" for word in words).encode())
                heads, labels = (f"{prefix}{word} " for word in words), (f"{word}:" for word in words)
                text = RowText(heads, labels, line_a_cell=False, precision=_DIGITS, with_diagonal=False)
            n_cells = text.write(selection.blocks(matrix), file, selection.resources)
            selection.report.cells += n_cells * (file is files[0])
