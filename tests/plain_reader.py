"""A reader of stores written from docs/format.md alone, as one in another language would be. It shares no code."""

import sqlite3
import struct

import lmdb

BLOCK_BYTES = 65_512


def last_not_above(items, wanted):
    """The index of the last of some ascending items that is not greater, or -1."""
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if items[middle] <= wanted else (low, middle)
    return low - 1


def index_of(items, wanted):
    index = last_not_above(items, wanted)
    return index if index >= 0 and items[index] == wanted else None


def varints(data):
    values, offset = [], 0
    while offset < len(data):
        size = (data[offset] & -data[offset]).bit_length()
        values.append(int.from_bytes(data[offset : offset + size], "little") >> size)
        offset += size
    return values


class Page:
    def __init__(self, data):
        self.data, self.offset = data, 0
        n_cells, n_wide, n_strips, width = self.take(4, "H")
        self.lows, self.codes = self.take(n_cells, "H"), self.take(n_cells, "B")
        self.wide_cells, self.strip_starts = self.take(n_wide, "H", padded_to=2), self.take(n_strips + 1, "H")
        self.strip_keys = self.take(n_strips, "q", padded_to=8)
        self.wide_counts = self.take(2 * n_wide, {2: "H", 4: "I", 8: "Q"}[width])

    def take(self, n_items, kind, padded_to=1):
        start, layout = self.offset + -self.offset % padded_to, struct.Struct(f"<{n_items}{kind}")
        self.offset = start + layout.size
        return layout.unpack_from(self.data, start)

    def find(self, key):
        strip = index_of(self.strip_keys, key & ~0xFFFF)
        if strip is None:
            return 0, 0
        start, stop = self.strip_starts[strip : strip + 2]
        cell = index_of(self.lows[start:stop], key & 0xFFFF)
        if cell is None:
            return 0, 0
        code = self.codes[start + cell]
        if code == 255:
            wide = index_of(self.wide_cells, start + cell)
            return self.wide_counts[2 * wide : 2 * wide + 2]
        return (code & 15) + 1 + (code >> 4), (code & 15) + 1


class Section:
    def __init__(self, transaction, number):
        self.transaction, self.number, self.header, self.cache = transaction, number, {}, {}

    def payload(self, part, first, second):
        return self.transaction.get(struct.pack(">IBII", self.number, part, first, second))[:-8]

    def column(self, part, kind, span=0):
        if (part, span) not in self.cache:
            (n_items,) = struct.unpack("<Q", self.payload(part, span, 2**32 - 1))
            layout = struct.Struct(f"<{n_items}{kind}")
            blocks = [self.payload(part, span, block) for block in range(-(-layout.size // BLOCK_BYTES))]
            self.cache[part, span] = layout.unpack(b"".join(blocks))
        return self.cache[part, span]

    def local_id(self, term_id):
        index = index_of(self.column(11, "i"), term_id)
        return None if index is None else self.column(12, "i")[index]

    def count(self, first_id, second_id):
        row, column = self.local_id(first_id), self.local_id(second_id)
        if row is None or column is None or (index := last_not_above(self.column(20, "q"), row << 32 | column)) < 0:
            return 0, 0
        if index not in self.cache:
            self.cache[index] = Page(self.payload(21, *divmod(self.column(20, "q")[index], 2**32)))
        return self.cache[index].find(row << 32 | column)

    def spans(self):
        return range(-(-self.header["n_positions"] // self.header["span_positions"]))

    def fields(self):
        """Each field's document in the segment, with its term ids or, in a bag, its (term id, weight)."""
        term_ids, ends = self.column(10, "i"), self.column(30, "q")
        items = [term_ids[one] for span in self.spans() for one in varints(bytes(self.column(32, "B", span)))]
        if self.header["bag"]:
            items = list(zip(items, (one for span in self.spans() for one in self.column(34, "d", span)), strict=True))
        return zip(self.column(31, "q"), (items[a:b] for a, b in zip((0, *ends), ends, strict=False)), strict=True)

    def positions(self, term_id):
        found = []
        for span in self.spans():
            if (index := index_of(self.column(40, "i", span), self.local_id(term_id))) is not None:
                start, stop = self.column(41, "i", span)[index : index + 2]
                position = span * self.header["span_positions"]
                found += [position := position + gap for gap in varints(bytes(self.column(42, "B", span)[start:stop]))]
        return found


class PlainStore:
    def __init__(self, folder):
        self.catalog = sqlite3.connect(f"{folder}/catalog.sqlite", isolation_level=None)
        self.catalog.execute("BEGIN")
        assert self.rows("SELECT version_num FROM alembic_version") == [("0001",)]
        ((self.generation, self.main_modality),) = self.rows("SELECT generation, main_modality FROM store")
        self.environments, self.segments = [], []
        for (name,) in self.rows("SELECT name FROM segments ORDER BY position"):
            self.environments.append(
                lmdb.open(f"{folder}/segments/{name}.mdb", subdir=False, readonly=True, lock=False)
            )
            whole = Section(self.environments[-1].begin(), 0)
            whole.header = self.members(bytes(whole.column(0, "B")).decode())
            sections = []
            for index, described in self.members(whole.header["sections"]).items():
                sections.append(Section(whole.transaction, index + 1))
                sections[-1].header = whole.header | self.members(described)
            self.segments.append((whole, sections))

    def close(self):
        for one in (self.catalog, *self.environments):
            one.close()

    def rows(self, query, *parameters):
        return self.catalog.execute(query, parameters).fetchall()

    def members(self, json):
        return dict(self.rows("SELECT key, value FROM json_each(?)", json))

    def sections(self, modality=None, bags=False):
        name, everything = modality or self.main_modality, [one for _, some in self.segments for one in some]
        return [one for one in everything if one.header["modality"] == name and (bags or not one.header["bag"])]

    def term_id(self, text, modality=None):
        query = "SELECT terms.id FROM terms JOIN modalities ON modalities.id = modality_id WHERE name = ? AND text = ?"
        return self.rows(query, modality or self.main_modality, text)[0][0]

    def count(self, u, v, modality=None):
        counts = [one.count(self.term_id(u, modality), self.term_id(v, modality)) for one in self.sections(modality)]
        return sum(tf for tf, _ in counts), sum(df for _, df in counts)

    def summed(self, text, part, kind, modality=None, bags=False):
        held = [(one, one.local_id(self.term_id(text, modality))) for one in self.sections(modality, bags)]
        return sum(one.column(part, kind)[local_id] for one, local_id in held if local_id is not None)

    def lift(self, u, v, counts, modality=None):
        """What PMI is the logarithm of."""
        part, total = (15, "tf_total") if counts == "tf" else (14, "n_documents")
        first, second = (self.summed(word, part, "q", modality) for word in (u, v))
        pair = self.count(u, v, modality)[counts == "df"]
        return pair and pair * sum(one.header[total] for one in self.sections(modality)) / (first * second)

    def documents(self):
        """Each one's title, its batch's name, and its fields as (modality, words)."""
        texts, documents = dict(self.rows("SELECT id, text FROM terms")) | {0: None}, []
        batches = dict(self.rows("SELECT sources.id, name FROM sources JOIN batches ON batches.id = batch_id"))
        for whole, sections in self.segments:
            ends, text = whole.column(4, "q"), bytes(whole.column(5, "B"))
            spelled = (text[start:stop].decode() for start, stop in zip((0, *ends), ends, strict=False))
            titles = dict(zip(whole.column(3, "q"), spelled, strict=True))
            own = [
                (
                    titles.get(number),
                    batches[whole.column(1, "q")[last_not_above(whole.column(2, "q"), number) + 1]],
                    [],
                )
                for number in range(whole.header["n_documents"])
            ]
            for section in sections:
                for number, items in section.fields():
                    words = [(texts[one[0]], one[1]) if section.header["bag"] else texts[one] for one in items]
                    own[number][2].append((section.header["modality"], words))
            documents += own
        return documents
