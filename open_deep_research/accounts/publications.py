"""Frozen copies of results: for a group's members, or for whoever has a link."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Select, select

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ConflictError, ForbiddenError, NotFoundError
from open_deep_research.accounts.names import printable
from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal, Right
from open_deep_research.accounts.run_tables import PublicationRow
from open_deep_research.accounts.sealing import digest_of, new_secret
from open_deep_research.accounts.tables import GroupRow, UserRow, utc_now
from open_deep_research.core.result import Result
from open_deep_research.core.storage import Storage
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.published import Heading, PublishedCopy

Audience = Literal["group", "link"]
MOST_FOR_A_RUN = 20
NO_SUCH_PUBLICATION = "There is no such publication, or it has been withdrawn"
_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Publication:
    id: str
    run_id: str
    audience: Audience
    created: datetime
    publisher_id: str | None
    publisher: str | None
    heading: Heading
    copy: PublishedCopy

    def may_be_revoked_by(self, caller: Principal) -> bool:
        return caller.may(Right.MANAGE) or (caller.may(Right.PUBLISH) and caller.user_id == self.publisher_id)

    def result(self) -> Result:
        if result := self.copy.load():
            return result
        raise NotFoundError(NO_SUCH_PUBLICATION)


class Publications:
    """A publication is a row and a file. Without either, as after its run is deleted, it does not exist.

    Args:
        database: Where the rows are.
        storage: The server's own folders, below which are those of every group.
    """

    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._storage = database, storage

    def add(
        self, by: Principal, folder: RunFolder, result: Result, audience: Audience
    ) -> tuple[Publication, str | None]:
        """Publish a frozen result. Return it with its link's secret, of which only a hash is kept."""
        if len(PublishedCopy.all_of(folder)) >= MOST_FOR_A_RUN:
            raise ConflictError(f"A run can have at most {MOST_FOR_A_RUN} publications: withdraw one first")
        now, secret = utc_now(), new_secret() if audience == "link" else None
        row = PublicationRow(
            id=f"{now:%Y%m%d%H%M%S%f}{secrets.token_hex(4)}",
            group_id=by.group_id,
            run_id=folder.id,
            user_id=by.user_id,
            link_digest=secret and digest_of(secret),
            created=now,
        )
        copy = PublishedCopy.of(folder, row.id)
        copy.save(result)
        try:
            with self._database.transaction() as session:
                session.add(row)
                record(session, by, "publication.add", folder.id, f"{row.id}, for the {audience}")
        except BaseException:
            copy.remove()
            raise
        return self.get(by, row.id), secret

    def seen_by(self, caller: Principal, run_id: str | None = None, before: str | None = None) -> Iterator[Publication]:
        """Yield the publications that a caller may read, the newest first."""
        conditions = [*_readable(caller), *([PublicationRow.run_id == run_id] if run_id else [])]
        while True:
            query = _query(*conditions, *([PublicationRow.id < before] if before else []))
            with self._database.read() as session:
                rows = session.execute(query.order_by(PublicationRow.id.desc()).limit(_ROWS_AT_ONCE)).all()
            yield from filter(None, (self._publication(*row) for row in rows))
            if len(rows) < _ROWS_AT_ONCE:
                return
            before = rows[-1][0].id

    def get(self, caller: Principal, publication_id: str) -> Publication:
        return self._one(PublicationRow.id == printable(publication_id), *_readable(caller))

    def behind(self, secret: str) -> Publication:
        """Return the publication that a link leads to, or raise NotFoundError."""
        return self._one(PublicationRow.link_digest == digest_of(secret))

    def revoke(self, by: Principal, publication_id: str) -> None:
        publication = self.get(by, publication_id)
        if not publication.may_be_revoked_by(by):
            raise ForbiddenError("Only the researcher who published this, or an owner of the group, can withdraw it")
        with self._database.transaction() as session:
            if row := session.get(PublicationRow, publication.id):
                session.delete(row)
                record(session, by, "publication.revoke", row.run_id, row.id)
        publication.copy.remove()

    def _one(self, *conditions: ColumnElement[bool]) -> Publication:
        with self._database.read() as session:
            row = session.execute(_query(*conditions)).first()
        if row and (publication := self._publication(*row)):
            return publication
        raise NotFoundError(NO_SUCH_PUBLICATION)

    def _publication(self, row: PublicationRow, publisher: str | None) -> Publication | None:
        storage = self._storage if row.group_id == DEFAULT_GROUP else self._storage.of_group(row.group_id)
        copy = PublishedCopy.of(RunFolder(storage.runs / row.run_id), row.id)
        if (heading := copy.heading()) is None:
            return None
        audience: Audience = "link" if row.link_digest else "group"
        return Publication(row.id, row.run_id, audience, row.created, row.user_id, publisher, heading, copy)


def _query(*conditions: ColumnElement[bool]) -> Select[PublicationRow, str]:
    query = select(PublicationRow, UserRow.name).outerjoin(UserRow, UserRow.id == PublicationRow.user_id)
    return query.join(GroupRow, GroupRow.id == PublicationRow.group_id).where(GroupRow.removed.is_(None), *conditions)


def _readable(caller: Principal) -> list[ColumnElement[bool]]:
    """Choose the group's publications. One that was made for a link is not thereby shown to every member."""
    in_group = PublicationRow.group_id == caller.group_id
    return [in_group] if caller.may(Right.SEE_ALL) else [in_group, PublicationRow.link_digest.is_(None)]
