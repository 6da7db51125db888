"""Brings a database's tables up to date."""

import threading
from pathlib import Path

from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from open_deep_research.core.errors import SetupError

_MIGRATIONS = Path(__file__).with_name("migrations")
# Alembic keeps the running migration in a global.
_migrating = threading.Lock()


def revisions() -> list[str]:
    """List this release's migrations, the oldest first. Each file's name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))


def upgrade(session: Session) -> None:
    """Run the migrations that are due, in the session's transaction, so that a failure leaves the database as it was.

    Raises:
        SetupError: A newer release has migrated the database.
    """
    connection, known = session.connection(), revisions()
    is_new = not inspect(connection).has_table("alembic_version")
    present = None if is_new else session.scalar(text("SELECT version_num FROM alembic_version"))
    if present == known[-1]:
        return
    if present and present not in known:
        raise SetupError(
            f"The server's database is at version {present}, and this release knows only up to {known[-1]}: "
            "upgrade Open Deep Research, or restore a backup"
        )
    # Only now, since it is slow to import.
    from alembic import command, config

    configuration = config.Config(attributes={"connection": connection})
    configuration.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with _migrating:
        command.upgrade(configuration, "head")
