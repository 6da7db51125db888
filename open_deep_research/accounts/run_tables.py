"""The tables about runs. They hold no text of a run, so deleting its folder leaves none behind."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from open_deep_research.accounts.tables import Base, utc_now


class AuthorRow(Base):
    """Who started a run. A run from a terminal, from the shared token or from before accounts has no row."""

    __tablename__ = "run_authors"
    __table_args__ = (Index(None, "group_id", "user_id", "run_id"),)

    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), primary_key=True)
    run_id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"))


class PublicationRow(Base):
    """Who may read a frozen copy of a result. The copy itself is in the run's folder."""

    __tablename__ = "publications"

    id: Mapped[str] = mapped_column(primary_key=True)
    """It begins with the time, so that ids sort as their publications do."""
    group_id: Mapped[str] = mapped_column(ForeignKey("groups.id"), index=True)
    run_id: Mapped[str]
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    link_digest: Mapped[str | None] = mapped_column(unique=True)
    """The hash of its link's secret, or None if it is for the group."""
    created: Mapped[datetime] = mapped_column(default=utc_now)
