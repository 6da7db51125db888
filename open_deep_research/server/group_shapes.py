"""What the routes for sessions, tokens and groups take and give. docs/groups.md explains them."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from open_deep_research.accounts import invitations, tokens
from open_deep_research.accounts.audit import AuditEntry
from open_deep_research.accounts.invitations import Invitation
from open_deep_research.accounts.principal import Role
from open_deep_research.accounts.standing import Standing
from open_deep_research.accounts.tokens import Token
from open_deep_research.core.settings import Effort


class _Body(BaseModel):
    # A misspelt field must not make a token or a policy wider than was meant.
    model_config = ConfigDict(extra="forbid")


class GroupView(BaseModel):
    group_id: str
    name: str
    path: str = Field(description="The names from the top down, as in `physics/optics`")
    parent_id: str | None
    role: Role = Field(description="The caller's")
    oversees: bool = Field(description="Whether the caller owns a group above it, and so may set its limits")

    @classmethod
    def of(cls, standing: Standing, group_id: str) -> Self:
        group = standing.seen(group_id)
        return cls(
            group_id=group.id,
            name=group.name,
            path=standing.tree.path(group.id),
            parent_id=group.parent_id,
            role=standing.role_in(group.id) or "requester",
            oversees=standing.oversees(group.id),
        )

    @classmethod
    def all_of(cls, standing: Standing) -> list[Self]:
        return [cls.of(standing, group.id) for group in standing.groups()]


class UserView(BaseModel):
    user_id: str
    name: str


class Session(BaseModel):
    signed_in: bool = Field(description="False on a server that needs no sign-in")
    has_accounts: bool = Field(description="False while the server has no user, no other group and no provider")
    user: UserView | None = Field(description="Null for a single user and for the server's token")
    group: GroupView = Field(description="The group that this request acts in")
    groups: list[GroupView] = Field(description="All that the caller can act in, each before its children")


class SignInMethods(BaseModel):
    provider: str | None = Field(description="The name of the identity provider behind `/auth/login`, if there is one")
    has_accounts: bool = Field(description="As in `/api/session`")


class TokenRequest(_Body):
    label: str = ""
    group_id: str | None = Field(default=None, description="Default: the request's group")
    role: Role | None = Field(default=None, description="Default: the caller's role in that group")
    days: int = Field(default=tokens.USUAL_DAYS, ge=1, le=tokens.MOST_DAYS)


class NewToken(BaseModel):
    secret: str = Field(description="It is not shown again")
    token: Token


class GroupName(_Body):
    name: str


class GroupRequest(GroupName):
    parent_id: str | None = Field(default=None, description="Default: the request's group")


class RoleRequest(_Body):
    role: Role


class InvitationRequest(RoleRequest):
    label: str = Field(default="", description="Whom it is meant for. Only the group's owners see this")
    days: int = Field(default=invitations.USUAL_DAYS, ge=1, le=invitations.MOST_DAYS)


class NewInvitation(BaseModel):
    link: str = Field(description="It works once, for whoever has it, and is not shown again")
    invitation: Invitation


class InvitationSecret(_Body):
    secret: str = Field(description="The last part of the link")


class InvitationOffer(BaseModel):
    group_id: str | None
    group: str | None
    role: Role | None
    account: str | None = Field(description="In place of a group and a role: the user whom the link signs in as")
    invited_by: str | None


class PolicyRequest(_Body):
    models: list[str] | None = Field(default=None, description="Null allows all that are offered")
    efforts: list[Effort] | None = Field(default=None, description="Null allows all that are offered")


class KeyRequest(_Body):
    value: str = Field(json_schema_extra={"writeOnly": True})


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next: int | None = Field(description="`before` for the next page")
