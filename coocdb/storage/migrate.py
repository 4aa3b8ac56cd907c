"""Bringing an older catalog up to the current format. Alembic is slow to import, so only this module does."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

import coocdb


def upgrade(connection: Connection) -> None:
    """Run the missing revisions inside the connection's transaction."""
    package = Path(coocdb.__file__).parent
    shipped = package / "_migrations"
    config = Config(attributes={"connection": connection})
    location = shipped if shipped.is_dir() else package.parent / "migrations"
    config.set_main_option("script_location", str(location).replace("%", "%%"))
    command.upgrade(config, "head")
