"""A server's jobs in the database, with their reservations."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock
from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from open_deep_research.accounts import ledger
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.ledger import MICRO
from open_deep_research.accounts.quota_tables import JobRow
from open_deep_research.accounts.quotas import Payer, Terms
from open_deep_research.accounts.tables import new_id
from open_deep_research.core.errors import SetupError
from open_deep_research.core.storage import Storage
from open_deep_research.core.tab import Spend
from open_deep_research.server.queue.job import RunCaps
from open_deep_research.server.queue.spending import Spending

RETRY_SECONDS = 2


class DatabaseDownError(SetupError):
    """The server's database did not answer."""


class QueueFullError(SetupError):
    """A person has as many runs waiting as one may have."""


class JobStore:
    """Each server locks a file in its output folder, and its jobs bear that file's name.

    So a server takes over only from dead ones that had the same runs, even if others share the database.
    """

    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._id = database, new_id()
        self._folder = storage.runs.parent / ".queue"
        self._lock: BaseFileLock | None = None
        self._locking = threading.Lock()
        self._refused: set[str] = set()
        """Jobs that were never queued, and whose rows an outage may have left behind."""

    def terms(self, payer: Payer) -> Terms:
        with reaching_database(), self._database.read() as session:
            return Terms.of(session, payer)

    def add(self, terms: Terms, caps: RunCaps, wanted: Spend, after: int, is_durable: bool, room: int) -> str:
        """Reserve for a new job, which pays for what its run logs after event number `after`. Return its id.

        Raises:
            QuotaError: It does not fit a quota.
            QueueFullError: The person has `room` jobs already, in whichever groups.
        """
        self._sign_in()
        payer, job_id = terms.payer, new_id()
        row = JobRow(id=job_id, server_id=self._id, group_id=payer.group_id, user_id=payer.user_id)
        row.caps, row.is_durable, row.settled_seq = caps, is_durable, after
        self._remove_refused()
        try:
            with self._transaction() as session:
                own = select(func.count()).select_from(JobRow).filter_by(server_id=self._id, user_id=payer.user_id)
                if session.execute(own).scalar_one() >= room:
                    raise QueueFullError("The queue is full: try again when one of your runs has ended")
                terms.reserve(session, row, wanted)
                session.add(row)
        except DatabaseDownError:
            # The commit may have arrived, and only its answer been lost.
            self._refused.add(job_id)
            raise
        return job_id

    def name_run(self, job_id: str, run_id: str) -> None:
        self._update(job_id, run_id=run_id)

    def begin(self, job_id: str, terms: Terms, wanted: Spend) -> Spend:
        """Mark a job as running, and return how much of `wanted` it may spend, or raise QuotaError if nothing."""
        with self._transaction() as session:
            if (row := self._own(session, job_id)) is None:
                raise SetupError("The operator has taken this run out of the queue")
            row.is_running = True
            return terms.reserve(session, row, wanted, or_less=True)

    def record(self, job_id: str, drawn: Spend) -> None:
        """Store the most that the job's present attempt has cost."""
        if not self._update(job_id, drawn_microdollars=round(drawn.dollars * MICRO), drawn_tokens=int(drawn.tokens)):
            raise SetupError("The operator has taken this run out of the queue")

    def settle(self, job_id: str, spending: Spending, *, keep: bool) -> bool:
        """Enter a job's spending in the ledger. Unless it is kept, give back the rest. Return whether its log grew."""
        with self._transaction() as session:
            if (row := self._own(session, job_id)) is None:
                return False
            has_grown = spending.last_seq > row.settled_seq
            ledger.settle(session, row, spending.calls, spending.last_seq)
            row.is_running = False
            if not keep:
                session.delete(row)
        return has_grown

    def remove(self, job_id: str) -> None:
        """Free what is reserved for a job that was not queued: now, or else before the next one is added."""
        self._refused.add(job_id)
        with suppress(DatabaseDownError):
            self._remove_refused()

    def end_with_server(self, job_id: str | None = None) -> None:
        """See to it that no later server goes on with a job or, by default, with any of this server's."""
        with self._transaction() as session:
            own = update(JobRow).filter_by(server_id=self._id).values(is_durable=False)
            session.execute(own.filter_by(id=job_id) if job_id else own)

    def take_over(self) -> list[JobRow]:
        """Make the jobs of dead servers this one's, and return them, the oldest first."""
        taken: list[JobRow] = []
        for path in sorted(self._folder.glob("*.lock")):
            # Its server may be alive, or the folder read-only.
            with suppress(OSError), FileLock(path, timeout=0):
                self._sign_in()
                with self._transaction() as session:
                    for row in session.scalars(select(JobRow).filter_by(server_id=path.stem)).all():
                        row.server_id, row.crashes = self._id, row.crashes + row.is_running
                        taken.append(row)
                path.unlink(missing_ok=True)
        return sorted(taken, key=lambda row: row.created)

    def close(self) -> None:
        """Let the next server take over. The file stays only if there are jobs for it."""
        with self._locking:
            if lock := self._lock:
                has_jobs = True
                with suppress(DatabaseDownError), reaching_database(), self._database.read() as session:
                    has_jobs = session.scalar(select(JobRow.id).filter_by(server_id=self._id).limit(1)) is not None
                lock.release()
                if not has_jobs:
                    Path(lock.lock_file).unlink(missing_ok=True)

    def _remove_refused(self) -> None:
        if refused := self._refused.copy():
            with self._transaction() as session:
                session.execute(delete(JobRow).where(JobRow.id.in_(refused)))
            self._refused -= refused

    def _sign_in(self) -> None:
        # Not before the first job, so that a server that only shows runs writes nothing.
        with self._locking:
            if self._lock is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                lock = FileLock(self._folder / f"{self._id}.lock", thread_local=False)
                lock.acquire()
                self._lock = lock

    def _own(self, session: Session, job_id: str) -> JobRow | None:
        return session.scalar(select(JobRow).filter_by(id=job_id, server_id=self._id))

    def _update(self, job_id: str, **values: object) -> bool:
        with self._transaction() as session:
            own = update(JobRow).filter_by(id=job_id, server_id=self._id)
            return bool(session.connection().execute(own.values(**values)).rowcount)

    @contextmanager
    def _transaction(self) -> Iterator[Session]:
        with reaching_database(), self._database.transaction() as session:
            yield session


@contextmanager
def reaching_database() -> Iterator[None]:
    """Raise DatabaseDownError for whatever goes wrong with the database."""
    try:
        yield
    except SQLAlchemyError as error:
        cause = getattr(error, "orig", None) or type(error).__name__
        raise DatabaseDownError(f"The server's database failed ({cause}): try again when it is back") from error
