"""Brings a database's tables up to date."""

import pkgutil
from importlib import import_module

from sqlalchemy.orm import Session

from open_deep_research import accounts
from open_deep_research.accounts.principal import DEFAULT_GROUP
from open_deep_research.accounts.tables import Base, GroupRow


def upgrade(session: Session) -> None:
    for module in pkgutil.iter_modules(accounts.__path__):
        if module.name.endswith("_tables"):
            import_module(f"{accounts.__name__}.{module.name}")
    Base.metadata.create_all(session.connection())
    if session.get(GroupRow, DEFAULT_GROUP) is None:
        session.add(GroupRow(id=DEFAULT_GROUP, name=DEFAULT_GROUP))
