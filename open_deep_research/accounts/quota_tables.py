"""The tables of plans, spending and queued runs. Money is in millionths of a dollar, so that sums are exact."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from open_deep_research.accounts.tables import Base, new_id, utc_now


class PlanRow(Base):
    __tablename__ = "plans"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    group_id: Mapped[str | None] = mapped_column(ForeignKey("groups.id"))
    """The group whose owners may change it. None for a plan of `odr admin`."""
    name: Mapped[str]
    limits: Mapped[dict[str, Any]]


class AssignmentRow(Base):
    """The plan of a group, or of one member in it. It outlasts the membership, so rejoining does not shed it."""

    __tablename__ = "plan_assignments"

    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), primary_key=True)
    member: Mapped[str] = mapped_column(primary_key=True)
    """A user's id, or "" for the whole group."""
    plan_id: Mapped[str] = mapped_column(ForeignKey("plans.id"), index=True)


class LedgerRow(Base):
    """What one attempt of a run spent on one model. It holds nothing of the run's content, and is never changed."""

    __tablename__ = "ledger"
    __table_args__ = (Index(None, "month", "group_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    time: Mapped[datetime] = mapped_column(default=utc_now)
    month: Mapped[str]
    """Such as `2026-12`, in UTC."""
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"))
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    run_id: Mapped[str]
    model: Mapped[str | None]
    """None for abandoned calls, which count as the most that they can cost."""
    calls: Mapped[int] = mapped_column(default=0)
    unpriced_calls: Mapped[int] = mapped_column(default=0)
    tokens: Mapped[int] = mapped_column(BigInteger)
    microdollars: Mapped[int] = mapped_column(BigInteger)


class JobRow(Base):
    """A run that waits or works, with what is reserved for it. It is deleted when it is settled for the last time."""

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    server_id: Mapped[str] = mapped_column(index=True)
    created: Mapped[datetime] = mapped_column(default=utc_now)
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"))
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    run_id: Mapped[str | None]
    """None until the run's folder is made."""
    caps: Mapped[dict[str, Any]]
    is_durable: Mapped[bool]
    is_running: Mapped[bool] = mapped_column(default=False)
    crashes: Mapped[int] = mapped_column(default=0)
    """How many servers have died while it ran."""
    settled_seq: Mapped[int]
    """The number of the last event that this job does not have to pay for."""
    reserved_microdollars: Mapped[int] = mapped_column(BigInteger, default=0)
    reserved_tokens: Mapped[int] = mapped_column(BigInteger, default=0)
    drawn_microdollars: Mapped[int] = mapped_column(BigInteger, default=0)
    """The most that the present attempt has cost, with its calls in flight."""
    drawn_tokens: Mapped[int] = mapped_column(BigInteger, default=0)
