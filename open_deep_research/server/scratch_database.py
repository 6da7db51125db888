"""Lets a single user's server start although its home cannot be written, as it could before there was a database."""

import logging
import shutil
import tempfile
import weakref
from contextlib import suppress

from open_deep_research.accounts.accounts import Accounts
from open_deep_research.accounts.database import URL_VARIABLE, Database, sqlite_file
from open_deep_research.accounts.oidc import ISSUER_VARIABLE
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Settings


def open_or_copy(settings: Settings) -> Database:
    """Open the server's database, or else a temporary copy of it if nobody has or could get an account there."""
    try:
        return Database.open(settings)
    except SetupError as problem:
        if not any(map(settings.credentials.get, (URL_VARIABLE, ISSUER_VARIABLE))):
            with suppress(OSError, SetupError):
                copy = _temporary_copy(settings)
                if not Accounts(copy).has_users():
                    loss = "This server uses a temporary one, so it forgets its queue and does not see `odr admin`"
                    logging.getLogger(__name__).warning("%s. %s", problem, loss)
                    return copy
                copy.close()
        raise


def _temporary_copy(settings: Settings) -> Database:
    scratch = tempfile.TemporaryDirectory(prefix="odr-", ignore_cleanup_errors=True)
    elsewhere = settings.changed(home=scratch.name)
    source, target = sqlite_file(settings.storage), sqlite_file(elsewhere.storage)
    try:
        target.parent.mkdir()
        for suffix in ("", "-wal"):
            # Only a file that is missing has no users. One that cannot be read may have some.
            with suppress(FileNotFoundError, NotADirectoryError):
                shutil.copyfile(f"{source}{suffix}", f"{target}{suffix}")
        database = Database.open(elsewhere)
    except BaseException:
        scratch.cleanup()
        raise
    weakref.finalize(database, scratch.cleanup)
    return database
