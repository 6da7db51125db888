"""What the commands of `odr admin` share, and `odr admin audit`. They need no running server."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.cli.output import say, say_json, tell
from open_deep_research.core.errors import MissingExtraError
from open_deep_research.core.settings import load_settings

if TYPE_CHECKING:
    from open_deep_research.accounts.accounts import Accounts
    from open_deep_research.accounts.tree import Group

_NEEDED = ("alembic", "cryptography", "sqlalchemy")


@contextmanager
def opened() -> Iterator["Accounts"]:
    if not all(map(find_spec, _NEEDED)):
        raise MissingExtraError("odr admin", "server")
    from open_deep_research.accounts.accounts import Accounts
    from open_deep_research.accounts.database import Database

    with closing(Database.open(load_settings())) as database:
        yield Accounts(database)


def group_named(accounts: "Accounts", name: str) -> "Group":
    try:
        return accounts.groups.find(name)
    except NotFoundError:
        raise NotFoundError(f"There is no group called {name}: `odr admin groups` lists them") from None


def done(arguments: argparse.Namespace, message: str, **result: Any) -> int:
    """Report a change."""
    if arguments.json:
        say_json(result)
    else:
        tell(message)
    return 0


def show_list(arguments: argparse.Namespace, items: Sequence[Any], rows: Sequence[Sequence[str]], if_none: str) -> int:
    """Print the items as JSON, or the rows as aligned columns."""
    if arguments.json:
        from pydantic_core import to_jsonable_python

        say_json(to_jsonable_python(items))
    elif not rows:
        tell(if_none)
    else:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    return 0


def audit(arguments: argparse.Namespace) -> int:
    with opened() as accounts:
        entries = accounts.audit.entries(ADMIN, group_named(accounts, arguments.group).id, min(arguments.limit, 10**9))
    rows = [
        (f"{each.time:%Y-%m-%d %H:%M}", each.group, each.actor, each.action, each.target, each.detail)
        for each in entries
    ]
    return show_list(arguments, entries, rows, "Nothing has been changed yet.")
