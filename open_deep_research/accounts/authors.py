"""Who started each of a group's runs, and what that lets a caller do with it."""

from collections.abc import Collection

from sqlalchemy import delete, select

from open_deep_research.accounts.database import Database
from open_deep_research.accounts.principal import Principal, Right
from open_deep_research.accounts.run_tables import AuthorRow, PublicationRow
from open_deep_research.accounts.tables import UserRow

_IDS_AT_ONCE = 500


class Authors:
    def __init__(self, database: Database, group_id: str) -> None:
        self._database, self._group_id = database, group_id

    def record(self, run_id: str, by: Principal) -> None:
        if by.user_id is not None:
            with self._database.transaction() as session:
                session.add(AuthorRow(group_id=self._group_id, run_id=run_id, user_id=by.user_id))

    def may_see(self, caller: Principal, run_id: str) -> bool:
        return caller.may(Right.SEE_ALL) or self._is_author(caller, run_id)

    def may_change(self, caller: Principal, run_id: str) -> bool:
        """Return whether the caller may steer, stop, resume or delete a run."""
        return caller.may(Right.MANAGE) or self._is_author(caller, run_id)

    def visible(self, caller: Principal, run_ids: list[str]) -> list[str]:
        """Return those of the runs that the caller may see, in the same order."""
        return run_ids if caller.may(Right.SEE_ALL) else self._own(caller, run_ids)

    def changeable(self, caller: Principal, run_ids: list[str]) -> list[str]:
        return run_ids if caller.may(Right.MANAGE) else self._own(caller, run_ids)

    def names(self, run_ids: Collection[str]) -> dict[str, str]:
        """Return the name of each run's author, where it has one. This is for a page of runs."""
        query = select(AuthorRow.run_id, UserRow.name).join(UserRow)
        with self._database.read() as session:
            rows = session.execute(query.where(AuthorRow.group_id == self._group_id, AuthorRow.run_id.in_(run_ids)))
            return {row.run_id: row.name for row in rows}

    def forget(self, run_ids: Collection[str]) -> None:
        """Remove the rows about deleted runs. One that stays behind leads to no folder, and does no harm."""
        ids = list(run_ids)
        with self._database.transaction() as session:
            for start in range(0, len(ids), _IDS_AT_ONCE):
                some = ids[start : start + _IDS_AT_ONCE]
                for table in (AuthorRow, PublicationRow):
                    session.execute(delete(table).where(table.group_id == self._group_id, table.run_id.in_(some)))

    def _is_author(self, caller: Principal, run_id: str) -> bool:
        with self._database.read() as session:
            row = session.get(AuthorRow, (self._group_id, run_id))
            return row is not None and row.user_id == caller.user_id

    def _own(self, caller: Principal, run_ids: list[str]) -> list[str]:
        query = select(AuthorRow.run_id).filter_by(group_id=self._group_id, user_id=caller.user_id)
        if len(run_ids) <= _IDS_AT_ONCE:
            query = query.where(AuthorRow.run_id.in_(run_ids))
        with self._database.read() as session:
            own = set(session.connection().scalars(query).all())
        return [run_id for run_id in run_ids if run_id in own]
