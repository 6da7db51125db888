"""The timestamp format of stored records."""

from datetime import UTC, datetime


def now() -> str:
    """Return the current time in ISO 8601, UTC."""
    return datetime.now(UTC).isoformat(timespec="seconds")
