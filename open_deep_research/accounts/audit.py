"""The log of who changed what. It is only ever added to."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from open_deep_research.accounts.database import Database
from open_deep_research.accounts.names import printable
from open_deep_research.accounts.principal import Principal
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import AuditRow
from open_deep_research.accounts.tree import Tree
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip

_LONGEST_TEXT = 500


@dataclass(frozen=True)
class AuditEntry:
    entry_id: int
    time: datetime
    group_id: str
    group: str
    user_id: str | None
    actor: str
    action: str
    target: str
    detail: str


def record(
    session: Session, by: Principal, action: str, target: str = "", detail: str = "", group_id: str | None = None
) -> None:
    """Add an entry in the transaction that makes the change, so that neither is kept without the other.

    Args:
        session: That transaction.
        by: Who acted.
        action: A noun and a verb, such as `member.remove`.
        target: What was acted on.
        detail: How, such as the new role.
        group_id: The group whose owners see the entry. By default it is the one that the caller acts in.
    """
    target, detail = (clip(printable(" ".join(redact(text).split())), _LONGEST_TEXT) for text in (target, detail))
    group_id = group_id or by.group_id
    session.add(
        AuditRow(group_id=group_id, user_id=by.user_id, actor=by.name, action=action, target=target, detail=detail)
    )


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, by: Principal, action: str, target: str = "", detail: str = "") -> None:
        """Add an entry for a change that was made outside the database."""
        with self._database.transaction() as session:
            record(session, by, action, target, detail)

    def entries(self, by: Principal, group_id: str, limit: int = 100, before: int | None = None) -> list[AuditEntry]:
        """List the entries of a group and of those below it, the newest first."""
        with self._database.read() as session:
            Standing.of(session, by).owned(group_id)
            names = {group.id: group.name for group in Tree.load(session, with_removed=True).subtree(group_id)}
            query = select(AuditRow).where(AuditRow.group_id.in_(names)).order_by(AuditRow.id.desc()).limit(limit)
            rows = session.scalars(query if before is None else query.where(AuditRow.id < before))
            return [_entry(row, names[row.group_id]) for row in rows]


def _entry(row: AuditRow, group: str) -> AuditEntry:
    return AuditEntry(row.id, row.time, row.group_id, group, row.user_id, row.actor, row.action, row.target, row.detail)
