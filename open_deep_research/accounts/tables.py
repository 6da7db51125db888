"""The tables of groups and people. A change here needs a migration in `migrations/versions/`.

Groups and users are never deleted, only marked as removed, so that the ledger and the audit log keep their names.
"""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, DateTime, Dialect, ForeignKey, MetaData, String, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from open_deep_research.accounts.principal import Role

Source = Literal["granted", "claim"]
Kind = Literal["token", "session"]


def new_id() -> str:
    return secrets.token_hex(8)


def utc_now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    """A time that is stored in UTC without a zone, as SQLite requires, and is read with one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    # A migration can alter only a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: UtcTime,
        dict[str, Any]: JSON,
        Role: String,
        Source: String,
        Kind: String,
    }


class GroupRow(Base):
    __tablename__ = "groups"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("groups.id"))
    name: Mapped[str]
    created: Mapped[datetime] = mapped_column(default=utc_now)
    removed: Mapped[datetime | None]
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """What `odr admin` has set."""
    imposed: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The models and efforts that an ancestor's owners have left to the group."""
    chosen: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """Those of them that its own owners allow."""
    given_keys: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """Encrypted values by variable name. Owners cannot remove these, which would put them on the server's keys."""
    keys: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """Those that owners have set, which come first."""


class UserRow(Base):
    __tablename__ = "users"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    handle: Mapped[str | None] = mapped_column(unique=True)
    """What `odr admin` finds the user by. People whom a provider names have none, as they can choose their names."""
    email: Mapped[str | None]
    claims: Mapped[list[str]] = mapped_column(JSON, default=list)
    """The values of the provider's groups claim that had a rule at the last sign-in."""
    created: Mapped[datetime] = mapped_column(default=utc_now)
    removed: Mapped[datetime | None]


class IdentityRow(Base):
    __tablename__ = "identities"

    issuer: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)


class MembershipRow(Base):
    __tablename__ = "memberships"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), primary_key=True, index=True)
    source: Mapped[Source] = mapped_column(primary_key=True, default="granted")
    role: Mapped[Role]
    created: Mapped[datetime] = mapped_column(default=utc_now)
    expires: Mapped[datetime | None]
    """When a claim lapses, unless a sign-in confirms it."""


class ClaimRuleRow(Base):
    __tablename__ = "claim_rules"

    value: Mapped[str] = mapped_column(primary_key=True)
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), primary_key=True)
    role: Mapped[Role]


class CredentialRow(Base):
    """A personal token or a session."""

    __tablename__ = "credentials"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[Kind]
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"), index=True)
    """None for a session of the shared token."""
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("credentials.id", ondelete="CASCADE"), index=True)
    """The token that this was made with, and ends with."""
    label: Mapped[str] = mapped_column(default="")
    group_id: Mapped[str | None] = mapped_column(ForeignKey("groups.id"))
    """Confines it to this group and those below."""
    role: Mapped[Role] = mapped_column(default="owner")
    """The highest role that it can act in."""
    created: Mapped[datetime] = mapped_column(default=utc_now)
    expires: Mapped[datetime]
    last_used: Mapped[datetime | None]


class InvitationRow(Base):
    """A single-use link that gives a role in a group, or that ties a user to whoever signs in with it."""

    __tablename__ = "invitations"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    digest: Mapped[str] = mapped_column(unique=True)
    group_id: Mapped[str | None] = mapped_column(ForeignKey("groups.id"), index=True)
    role: Mapped[Role | None] = mapped_column(String)
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    label: Mapped[str] = mapped_column(default="")
    maker_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    created: Mapped[datetime] = mapped_column(default=utc_now)
    expires: Mapped[datetime]


class AuditRow(Base):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    time: Mapped[datetime] = mapped_column(default=utc_now)
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), index=True)
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    actor: Mapped[str]
    action: Mapped[str]
    target: Mapped[str]
    detail: Mapped[str]
