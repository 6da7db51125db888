"""Who is calling, and what each role may do."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal, get_args

DEFAULT_GROUP = "default"
"""The id and the name of the tree's root."""

Role = Literal["requester", "researcher", "owner"]
ROLES: tuple[Role, ...] = get_args(Role)
"""The lowest first."""


class Right(Enum):
    """Each value ends the sentence "You cannot ..."."""

    ASK = "ask questions"
    SEE_ALL = "see the whole group's work"
    EDIT_LIBRARY = "edit the library"
    PUBLISH = "publish"
    MANAGE = "manage the group"


_LOWEST_ROLE: dict[Right, Role] = {
    Right.ASK: "requester",
    Right.SEE_ALL: "researcher",
    Right.EDIT_LIBRARY: "researcher",
    Right.PUBLISH: "researcher",
    Right.MANAGE: "owner",
}


def rank(role: Role | None) -> int:
    """Return a number that grows with a role's rights, and 0 for no role."""
    return ROLES.index(role) + 1 if role else 0


@dataclass(frozen=True)
class Principal:
    """A caller, acting in one group."""

    user_id: str | None
    """None for a single user, for the server's shared token and for `odr admin`."""
    name: str
    group_id: str
    role: Role
    """The role in that group, after what is inherited and what a token leaves out."""
    credential_id: str | None = None
    """The personal token or the session that the caller showed."""
    is_admin: bool = False
    """Whether this is `odr admin`, which stands above the default group's owners."""

    def may(self, right: Right) -> bool:
        return rank(self.role) >= rank(_LOWEST_ROLE[right])


ADMIN = Principal(None, "odr admin", DEFAULT_GROUP, "owner", is_admin=True)
