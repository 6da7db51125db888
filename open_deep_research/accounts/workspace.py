"""A group's folders, keys and policy in one object. Code that works from it cannot reach another group's data."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from sqlalchemy.orm import Session

from open_deep_research.accounts.errors import NotFoundError
from open_deep_research.accounts.sealing import KEY_VARIABLE, Sealer
from open_deep_research.accounts.tables import GroupRow
from open_deep_research.accounts.tree import NO_SUCH_GROUP, Group
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import EMBEDDED, Effort, Role, Settings

T = TypeVar("T")
EFFORTS: tuple[Effort, ...] = get_args(Effort)
# These lead to private data, so each group has only its own.
NOT_INHERITED = ("docs", "files", "allow_host", "mcp_servers")
# These may hold a password.
SEALED = ("api_base", "mcp_servers")
_OTHER_MODELS = ("fallback_model", *(f"{role}_model" for role in get_args(Role)))


@dataclass(frozen=True)
class Choices:
    """What a request may choose among. Neither list is ever empty."""

    models: tuple[str, ...]
    """The default first."""
    efforts: tuple[Effort, ...]

    def narrowed(self, allowed: dict[str, Any]) -> "Choices":
        return Choices(_among(self.models, allowed.get("models")), _among(self.efforts, allowed.get("efforts")))

    def replaced(self, given: dict[str, Any]) -> "Choices":
        efforts = _among(EFFORTS, given["efforts"]) if "efforts" in given else self.efforts
        return Choices(tuple(given.get("models", self.models)), efforts)


@dataclass(frozen=True)
class Workspace:
    """Two are equal if nothing that they were made from has changed."""

    group: Group
    settings: Settings
    """They carry the group's storage, documents and credentials."""
    models: tuple[str, ...]
    """The default first."""
    efforts: tuple[Effort, ...]
    keys: dict[str, str] = field(default_factory=dict, repr=False)
    """Those of the credentials that are not the server's."""


def load_lineage(session: Session, group_id: str) -> list[GroupRow]:
    """Read a group and its ancestors, the default group first."""
    row = session.get(GroupRow, group_id)
    if row is None or row.removed:
        raise NotFoundError(NO_SUCH_GROUP)
    return [*load_lineage(session, row.parent_id), row] if row.parent_id else [row]


def choices_given(lineage: list[GroupRow], server: Settings, models: Sequence[str]) -> Choices:
    """Return what a group has before any owner narrows it."""
    choices = Choices(_server_models(server, models), EFFORTS)
    for above in lineage[:-1]:
        choices = choices.replaced(above.settings).narrowed(above.imposed).narrowed(above.chosen)
    return choices.replaced(lineage[-1].settings)


def make_workspace(lineage: list[GroupRow], sealer: Sealer, server: Settings, models: Sequence[str]) -> Workspace:
    row = lineage[-1]
    choices = choices_given(lineage, server, models).narrowed(row.imposed).narrowed(row.chosen)
    changes = _given_settings(lineage, sealer, server)
    if choices.models != _server_models(server, models) or any("models" in each.settings for each in lineage):
        # Or its work would still go to models that it is not allowed.
        changes |= {name: None for name in _OTHER_MODELS if getattr(server, name) not in choices.models}
        changes["model_id"] = choices.models[0]
    usual = server.effort or ("quick" if choices.models[0] == EMBEDDED else "standard")
    if usual not in choices.efforts:
        lower = [effort for effort in choices.efforts if EFFORTS.index(effort) < EFFORTS.index(usual)]
        changes["effort"] = lower[-1] if lower else choices.efforts[0]
    if row.parent_id:
        storage = server.storage.of_group(row.id)
        changes |= {"output_dir": storage.output_dir, "home": storage.home}
    sealed = {name: (value, each) for each in lineage for name, value in (each.given_keys | each.keys).items()}
    keys = {name: _opened(sealer, value, each) for name, (value, each) in sealed.items()}
    credentials = server.credentials.with_values(keys) if keys else server.credentials
    if (address := changes.get("api_base")) and address != server.api_base and (own := _from_model_server(lineage)):
        # The group may run that server itself, and so read whatever is sent to it.
        credentials = credentials.sending_only([name for each in own for name in each.given_keys | each.keys], address)
    if credentials is not server.credentials:
        changes["credentials"] = credentials
    cleared = {name: None for name, value in changes.items() if value is None}
    settings = server.model_copy(update=cleared).changed(**changes) if changes else server
    return Workspace(Group(row.id, row.name, row.parent_id), settings, choices.models, choices.efforts, keys)


def _given_settings(lineage: list[GroupRow], sealer: Sealer, server: Settings) -> dict[str, Any]:
    row = lineage[-1]
    given: dict[str, Any] = {name: [] for name in NOT_INHERITED if row.parent_id}
    for each in lineage:
        for name, value in each.settings.items():
            if name in Settings.model_fields and (each is row or name not in NOT_INHERITED):
                given[name] = json.loads(_opened(sealer, value, each)) if name in SEALED else value
    if server.docs and server.web is None and not given.get("docs", True):
        # The server's documents turned the web off, and taking them away must not turn it on.
        given.setdefault("web", False)
    return given


def _from_model_server(lineage: list[GroupRow]) -> list[GroupRow]:
    """Return the nearest group below the default one that has an `api_base`, and those after it."""
    starts = [depth for depth, each in enumerate(lineage) if depth and "api_base" in each.settings]
    return lineage[starts[-1] :] if starts else []


def _opened(sealer: Sealer, sealed: str, row: GroupRow) -> str:
    if (text := sealer.open(sealed)) is None:
        raise SetupError(
            f"The keys of {row.name} were encrypted with another {KEY_VARIABLE} or secret.key: "
            "restore that, or set them again"
        )
    return text


def _among(offered: tuple[T, ...], allowed: Sequence[T] | None) -> tuple[T, ...]:
    # If all that was allowed is no longer offered, the least is left: the default model, or the lowest effort.
    return offered if allowed is None else tuple(each for each in offered if each in allowed) or offered[:1]


def _server_models(server: Settings, others: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([server.model_id or server.model_for("manager"), *others]))
