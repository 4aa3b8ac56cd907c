"""The UCI bag of words: docword.NAME.txt with its vocab.NAME.txt."""

import os
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from coocdb.arrays import Array
from coocdb.corpus.bags import BagVocabulary
from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.files import InputFile, Read, read_text_lines
from coocdb.corpus.format_kernels import parse_triples
from coocdb.corpus.reading import BOM, FileReader, count_lines
from coocdb.corpus.vowpal_wabbit import DEFAULT_CLASS
from coocdb.errors import InputError
from coocdb.settings import MAX_MODALITIES

_HEADER = re.compile(rb"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})[ \t]*(\r\n|\r|\n|$)")


def is_docword(file: InputFile) -> bool:
    return file.plain_name.startswith("docword.")


def vocabulary_name(docword: InputFile) -> str:
    return docword.plain_name.replace("docword", "vocab", 1)


class UciReader(FileReader):
    def prepare(self) -> None:
        header = _HEADER.match(self.content.head().removeprefix(BOM))
        if not header:
            raise self.error(1, "expected the numbers of documents, words and rows. Check --format and --encoding.")
        self._n_documents, n_words, self._n_rows = map(int, header.groups()[:3])
        self._header_lines = len(header[0].splitlines())
        file = self._find_vocabulary()
        lines = read_text_lines(file, self.options.encoding)
        while len(lines) > n_words and not lines[-1]:
            lines.pop()
        if len(lines) == n_words + 1:  # as in the copy of KOS that comes with BigARTM
            self.reading.findings.notes[file.name] = (
                f"{self.name} has no number for {lines.pop()!r}, the last word of {file.name}."
            )
        if len(lines) != n_words:
            raise InputError(
                f"{file.name} has {len(lines)} words and {self.name} says {n_words}. Check that they match."
            )
        entries = [re.split("[ \t]+", line) for line in lines]
        for number, entry in enumerate(entries, 1):
            if len(entry) > 2:
                raise InputError(f"{file.name}, line {number}: expected a word and perhaps its modality. Correct it.")
        modalities = [self.reading.modality if one[1:] in ([], [DEFAULT_CLASS]) else one[1] for one in entries]
        if len(set(modalities)) > MAX_MODALITIES or any(name.isdecimal() for name in modalities):
            raise InputError(f"{file.name}: what follows a word must be its modality. Remove counts, and join phrases.")
        self._vocabulary = BagVocabulary([entry[0] for entry in entries], modalities, self.reading.tokenizer)
        self.recipe["vocabulary"] = self._vocabulary.digest

    def _find_vocabulary(self) -> InputFile:
        if self.options.uci_vocabulary:
            return InputFile(self.options.uci_vocabulary)
        file = self.content.file
        if is_docword(file):
            folder, name = os.path.split(file.location)
            packed = os.path.join(folder, "vocab" + name[len("docword") :])
            plain = packed[: -len(file.packing) - 1] if file.packing else packed
            for path in (plain, packed):
                if file.is_url or os.path.isfile(path):
                    return InputFile(path)
        raise InputError(f"{self.name} is a UCI bag of words. Name its vocab file with --uci-vocabulary.")

    def resumes(self, before: bytes, after: bytes) -> bool:
        return False

    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        waiting, n_done = np.zeros((0, 3)), 0
        self._n_read = self._latest = 0
        for lines, line in self.line_blocks(read):
            rows = np.concatenate([waiting, self._rows(lines, line)])
            cut = rows[:, 0].searchsorted(self._latest)  # the last document may go on
            if cut:
                yield partial(self._encode, rows[:cut], n_done, self._latest - 1)
                n_done = self._latest - 1
            waiting = rows[cut:]
        if self._n_read != self._n_rows:
            self.reject(self._header_lines, f"the header promises {self._n_rows} rows and the file has {self._n_read}")
        yield partial(self._encode, waiting, n_done, self._n_documents)

    def _rows(self, lines: bytes, first_line: int) -> Array:
        rows = np.empty((count_lines(lines), 3))
        parse_triples(np.frombuffer(lines, np.uint8), rows)
        rows[: max(0, self._header_lines + 1 - first_line)] = np.nan
        documents, words, counts = rows.T
        good = (documents >= 1) & (documents <= self._n_documents) & (documents == np.floor(documents))
        good &= (words >= 1) & (words <= self._vocabulary.size) & (words == np.floor(words)) & (counts >= 0)
        filled = ~np.isnan(documents)
        self._n_read += int(filled.sum())
        for index in np.flatnonzero(filled & ~good).tolist():
            self.reject(first_line + index, "expected `document word count`, numbered from 1 to the header's sizes")
        rows = rows if good.all() else rows[good]
        if len(falls := np.flatnonzero(np.diff(rows[:, 0], prepend=self._latest) < 0)):
            raise self.error(
                first_line + np.flatnonzero(good)[falls[0]], "the documents are out of order. Sort the rows."
            )
        self._latest = int(rows[-1, 0]) if len(rows) else self._latest
        return rows

    def _encode(self, rows: Array, n_before: int, last_document: int) -> Chunk:
        documents = np.cumsum(np.diff(rows[:, 0], prepend=0) > 0) - 1
        n_filled = int(documents[-1]) + 1 if len(rows) else 0
        chunk = self._vocabulary.encode(n_filled, documents, rows[:, 1].astype(np.int64) - 1, rows[:, 2])
        chunk.n_absent = last_document - n_before - n_filled
        return chunk
