"""The server's database: SQLite in the data folder, or PostgreSQL at `ODR_DATABASE_URL`."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from open_deep_research.accounts.schema import upgrade
from open_deep_research.accounts.sealing import Sealer
from open_deep_research.core.errors import SetupError
from open_deep_research.core.secrets import register_secrets
from open_deep_research.core.settings import Settings
from open_deep_research.core.storage import Storage

URL_VARIABLE = "ODR_DATABASE_URL"
_LOCK_SECONDS = 30
# Any number will do, if no other program in the same database locks it.
_WRITE_LOCK = 0x6F6472


class Database:
    def __init__(self, engine: Engine, sealer: Sealer) -> None:
        self.engine, self.sealer = engine, sealer
        self._writing = threading.RLock()
        self._is_writing = False

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect, and create or migrate the tables. `settings` are the server's, not a group's.

        Raises:
            SetupError: The database cannot be reached, or a newer release has written it.
        """
        file, given = sqlite_file(settings.storage), settings.credentials.get(URL_VARIABLE)
        url = _url(given) if given else URL.create("sqlite", database=str(file))
        engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgresql(url)
        database = cls(engine, Sealer(settings.credentials, file.parent))
        try:
            if not given:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with database.transaction() as session:
                upgrade(session)
        except BaseException as error:
            database.close()
            if isinstance(error, DBAPIError | OSError):
                place = url.database if url.get_backend_name() == "sqlite" else url.set(query={})
                raise SetupError(f"Cannot open the database {place}: {getattr(error, 'orig', error)}") from None
            raise
        return database

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Write, and commit unless an exception is raised.

        One transaction runs at a time, across processes and on either database. So whatever it has read stays true
        until it commits, and no caller needs row locks. Keep it short, and do not nest it.
        """
        # Threads queue here, since SQLite's own waiting is unfair and sleeps too long.
        with self._writing:
            if self._is_writing:
                raise RuntimeError("A transaction is open in this thread: hand its session on")
            self._is_writing = True
            try:
                with Session(self.engine, expire_on_commit=False) as session, session.begin():
                    is_sqlite = self.engine.name == "sqlite"
                    session.execute(
                        text("BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
                    )
                    yield session
            finally:
                self._is_writing = False

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Read what has been committed. This never waits for a writer."""
        with Session(self.engine, expire_on_commit=False, autoflush=False) as session:
            yield session

    def close(self) -> None:
        self.engine.dispose()


def sqlite_file(storage: Storage) -> Path:
    """Return where the database is unless `ODR_DATABASE_URL` is set. Its folder is private to the server."""
    return storage.data / "server" / "server.sqlite"


def _url(given: str) -> URL:
    wrong = SetupError(f"{URL_VARIABLE} must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE")
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise wrong from None
    register_secrets({"DATABASE_PASSWORD": url.password or ""})
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+pg8000")
    is_file = url.drivername == "sqlite" and url.database not in (None, "", ":memory:")
    if not is_file and url.get_backend_name() != "postgresql":
        raise wrong
    return url


def _sqlite(url: URL) -> Engine:
    # With no isolation level the driver begins no transaction by itself, so `transaction` can choose the kind.
    engine = create_engine(url, connect_args={"timeout": _LOCK_SECONDS, "isolation_level": None}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, record: Any) -> None:
        if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
            # Of two processes that switch at once, SQLite would refuse one without waiting.
            with FileLock(f"{url.database}.lock"):
                connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgresql(url: URL) -> Engine:
    if url.get_driver_name() != "pg8000":
        return create_engine(url, pool_pre_ping=True)
    if unknown := set(url.query) - {"sslmode", "sslrootcert", "unix_sock", "application_name"}:
        raise SetupError(f"{URL_VARIABLE} cannot have the option {min(unknown)}: leave it out")
    options = {"timeout": 2 * _LOCK_SECONDS, "ssl_context": _tls(url)}
    return create_engine(
        url.difference_update_query(["sslmode", "sslrootcert"]), pool_pre_ping=True, connect_args=options
    )


def _tls(url: URL) -> ssl.SSLContext | bool | None:
    """Translate libpq's `sslmode`, which the addresses of hosted databases have, for pg8000."""
    mode, authority = str(url.query.get("sslmode", "prefer")), url.query.get("sslrootcert", "system")
    unverified = {"disable": False, "allow": None, "prefer": None, "require": True}
    if mode in unverified:
        return unverified[mode]
    if mode not in ("verify-ca", "verify-full"):
        raise SetupError(f"sslmode in {URL_VARIABLE} must be one of {', '.join(unverified)}, verify-ca, verify-full")
    try:
        context = ssl.create_default_context(cafile=None if authority == "system" else str(authority))
    except OSError as error:
        raise SetupError(f"Cannot read sslrootcert in {URL_VARIABLE}: {error}") from None
    context.check_hostname = mode == "verify-full"
    return context
