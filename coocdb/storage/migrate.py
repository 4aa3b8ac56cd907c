"""Bringing an older catalog up to the current format. Alembic is slow to import, so only this module does."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

_SHIPPED = Path(__file__).parent.with_name("_migrations")
SCRIPTS = _SHIPPED if _SHIPPED.is_dir() else _SHIPPED.parent.with_name("migrations")  # as in a checkout


def upgrade(connection: Connection) -> None:
    """Run the missing revisions inside the connection's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    command.upgrade(config, "head")
