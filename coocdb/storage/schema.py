"""The catalog's tables. Every change to them needs a revision in migrations/ and a new format version."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, MetaData, Numeric, String, Table, Text

metadata = MetaData()

_COUNT: Numeric = Numeric(asdecimal=False)  # whole numbers, except where bags bring fractional weights

alembic_version = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))

store = Table(
    "store",
    metadata,
    Column("generation", Integer, nullable=False),
    Column("last_purge", Integer, nullable=False),
    Column("window", Integer, nullable=False),
    Column("tokenizer", Text, nullable=False),
    Column("lowercase", Boolean, nullable=False),
    Column("keep_documents", Boolean, nullable=False),
    Column("word_list", Text),
    Column("main_modality", Text),
    Column("is_extract", Boolean, nullable=False),
)

listed_words = Table("listed_words", metadata, Column("text", Text, primary_key=True))

modalities = Table(
    "modalities",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    sqlite_autoincrement=True,
)

terms = Table(
    "terms",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("modality_id", Integer, ForeignKey("modalities.id"), nullable=False),
    Column("text", Text, nullable=False),
    Column("frequency", _COUNT, nullable=False),
    Column("documents", Integer, nullable=False),
    Index("terms_by_text", "modality_id", "text", unique=True),
    sqlite_autoincrement=True,
)

batches = Table(
    "batches",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, unique=True),
    Column("added_at", Text, nullable=False),
    sqlite_autoincrement=True,
)

sources = Table(
    "sources",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("batch_id", Integer, ForeignKey("batches.id"), nullable=False, index=True),
    Column("path", Text, index=True),
    Column("options", Text, nullable=False),
    Column("head_digest", Text, index=True),
    Column("digest", Text),
    Column("start_byte", Integer, nullable=False),
    Column("end_byte", Integer, nullable=False),
    Column("documents", Integer, nullable=False),
    Column("tokens", _COUNT, nullable=False),
    sqlite_autoincrement=True,
)

segments = Table(
    "segments",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("bytes", Integer, nullable=False),
    Column("digest", Text, nullable=False),
)
