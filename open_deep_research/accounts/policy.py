"""A group's models, efforts, keys and settings. `odr admin` gives them, and owners can narrow them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from open_deep_research.accounts.audit import record
from open_deep_research.accounts.database import Database
from open_deep_research.accounts.errors import ForbiddenError, NotFoundError
from open_deep_research.accounts.principal import ADMIN, Principal
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tables import GroupRow
from open_deep_research.accounts.workspace import SEALED, Choices, choices_given, load_lineage
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Effort, Settings

MOST_KEYS = 30
_ANY_KEY = re.compile(r"(?!ODR_)[A-Z][A-Z0-9_]{0,50}_(KEY|TOKEN|SECRET|PASSWORD)")
_PROVIDER_KEY = re.compile(r"(?!ODR_)[A-Z][A-Z0-9_]{0,50}_API_KEY")
# A key is masked wherever it occurs, in every group, so an owner must not pass off a word or an address as one.
_RANDOM_LOOKING = re.compile(r"(?=.*\d|.*[a-z].*[A-Z].*[A-Z].*[A-Z])[\w.+=/-]{20,}", re.ASCII)
_LONGEST_KEY = 500


@dataclass(frozen=True)
class Policy:
    allowed: Choices
    offered: Choices
    """What the caller can allow."""
    keys: list[str]
    """The names of the keys that owners have set for the group."""


class Policies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, by: Principal, group_id: str, server: Settings, models: Sequence[str] = ()) -> Policy:
        with self._database.read() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            return _policy(load_lineage(session, group_id), standing, server, models)

    def narrow(
        self,
        by: Principal,
        group_id: str,
        server: Settings,
        offered_models: Sequence[str] = (),
        *,
        models: Sequence[str] | None = None,
        efforts: Sequence[Effort] | None = None,
    ) -> Policy:
        """Allow only some of what a group is offered. None allows all, including what is offered later.

        What an ancestor's owner sets binds the group's own owners, who can only narrow it further.
        """
        allowed = {name: list(each) for name, each in (("models", models), ("efforts", efforts)) if each is not None}
        with self._database.transaction() as session:
            standing = Standing.of(session, by)
            standing.owned(group_id)
            lineage = load_lineage(session, group_id)
            offered = _policy(lineage, standing, server, offered_models).offered
            for name, chosen in allowed.items():
                if not chosen:
                    raise SetupError(f"Allow at least one of the {name}")
                if not set(chosen) <= set(getattr(offered, name)):
                    raise ForbiddenError(f"You can allow only these {name}: {', '.join(getattr(offered, name))}")
            row = lineage[-1]
            row.imposed, row.chosen = (allowed, {}) if standing.oversees(group_id) else (row.imposed, allowed)
            detail = "; ".join(f"{name}: {', '.join(allowed.get(name, ['all']))}" for name in ("models", "efforts"))
            record(session, by, "policy.narrow", row.name, detail, group_id)
            return _policy(lineage, standing, server, offered_models)

    def set_key(self, by: Principal, group_id: str, name: str, value: str) -> None:
        """Let a group and those below it use this key in place of the server's."""
        value = value.strip()
        with self._database.transaction() as session:
            Standing.of(session, by).owned(group_id)
            _check_key(by, name, value)
            row = session.get_one(GroupRow, group_id)
            sealed = {name: self._database.sealer.seal(value)}
            if by.is_admin:
                row.given_keys, row.keys = row.given_keys | sealed, _without(row.keys, name)
            else:
                row.keys = row.keys | sealed
            if len(row.keys) > MOST_KEYS:
                raise SetupError(f"A group can have at most {MOST_KEYS} keys")
            record(session, by, "key.set", name, group_id=group_id)

    def remove_key(self, by: Principal, group_id: str, name: str) -> None:
        with self._database.transaction() as session:
            group = Standing.of(session, by).owned(group_id)
            row = session.get_one(GroupRow, group_id)
            if name not in row.keys and not (by.is_admin and name in row.given_keys):
                raise NotFoundError(f"{group.name} has no key of that name")
            row.keys = _without(row.keys, name)
            if by.is_admin:
                row.given_keys = _without(row.given_keys, name)
            record(session, by, "key.remove", name, group_id=group_id)

    def give(self, group_id: str, settings: dict[str, Any], reset: Sequence[str] = ()) -> None:
        """Set a group's `models`, `efforts` or any fields of `Settings`, as only `odr admin` may."""
        with self._database.transaction() as session:
            row = load_lineage(session, group_id)[-1]
            seal = self._database.sealer.seal
            stored = {name: seal(json.dumps(value)) if name in SEALED else value for name, value in settings.items()}
            row.settings = _without(row.settings, *reset) | stored
            record(session, ADMIN, "policy.give", row.name, ", ".join(sorted({*settings, *reset})), group_id)

    def given(self, group_id: str) -> dict[str, Any]:
        """Return what `give` has set, and the names of the keys. A value that may hold a password shows as "set"."""
        with self._database.read() as session:
            row = load_lineage(session, group_id)[-1]
            given = {name: "set" if name in SEALED else value for name, value in row.settings.items()}
            keys = sorted(row.given_keys | row.keys)
            return given | ({"keys": keys} if keys else {})


def _without(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _policy(lineage: list[GroupRow], standing: Standing, server: Settings, models: Sequence[str]) -> Policy:
    row, given = lineage[-1], choices_given(lineage, server, models)
    offered = given if standing.oversees(row.id) else given.narrowed(row.imposed)
    return Policy(given.narrowed(row.imposed).narrowed(row.chosen), offered, sorted(row.keys))


def _check_key(by: Principal, name: str, value: str) -> None:
    if not (_ANY_KEY if by.is_admin else _PROVIDER_KEY).fullmatch(name):
        endings = "_KEY, _TOKEN, _SECRET or _PASSWORD" if by.is_admin else "_API_KEY"
        raise SetupError(f"A key's name is in capitals and ends in {endings}, as OPENAI_API_KEY does")
    if not re.fullmatch(rf"[!-~]{{1,{_LONGEST_KEY}}}", value):
        raise SetupError(f"A key has 1 to {_LONGEST_KEY} ASCII characters, and no spaces")
    if not by.is_admin and not _RANDOM_LOOKING.fullmatch(value):
        raise SetupError("That does not look like a provider's key, which has 20 or more random letters and digits")
