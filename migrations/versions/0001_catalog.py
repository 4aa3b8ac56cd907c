"""The catalog of format 1."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "store",
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("last_purge", sa.Integer, nullable=False),
        sa.Column("window", sa.Integer, nullable=False),
        sa.Column("tokenizer", sa.Text, nullable=False),
        sa.Column("lowercase", sa.Boolean, nullable=False),
        sa.Column("keep_documents", sa.Boolean, nullable=False),
        sa.Column("word_list", sa.Text),
        sa.Column("main_modality", sa.Text),
        sa.Column("is_extract", sa.Boolean, nullable=False),
    )
    op.create_table("listed_words", sa.Column("text", sa.Text, primary_key=True))
    op.create_table(
        "modalities",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "terms",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("modality_id", sa.Integer, sa.ForeignKey("modalities.id"), nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("frequency", sa.Numeric, nullable=False),
        sa.Column("documents", sa.Integer, nullable=False),
        sa.Index("terms_by_text", "modality_id", "text", unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "batches",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, unique=True),
        sa.Column("added_at", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("batch_id", sa.Integer, sa.ForeignKey("batches.id"), nullable=False, index=True),
        sa.Column("path", sa.Text, index=True),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("head_digest", sa.Text, index=True),
        sa.Column("digest", sa.Text),
        sa.Column("start_byte", sa.Integer, nullable=False),
        sa.Column("end_byte", sa.Integer, nullable=False),
        sa.Column("documents", sa.Integer, nullable=False),
        sa.Column("tokens", sa.Numeric, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "segments",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("bytes", sa.Integer, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
    )
