"""Limit how much one conversion may unpack."""

from dataclasses import dataclass

from open_deep_research.core.errors import DocumentError

MAX_FILE_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MEMBERS = 10_000
MAX_ENTRIES = 100_000


@dataclass
class Allowance:
    """What one conversion may still unpack. Containers within containers all draw on the same one."""

    file_bytes: int = MAX_FILE_BYTES
    unpacked_bytes: int = MAX_UNPACKED_BYTES
    members: int = MAX_MEMBERS

    def check(self, size: int) -> None:
        if size > self.file_bytes:
            raise DocumentError(f"it is too large unpacked (the limit for one file is {self.file_bytes:,} bytes)")

    def spend(self, size: int) -> None:
        """Count one file."""
        self.check(size)
        self.spend_in_all(size)

    def spend_in_all(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise DocumentError(f"it passes the limit of {MAX_UNPACKED_BYTES:,} unpacked bytes in all")
        self.unpacked_bytes -= max(size, 0)

    def admit(self, count: int) -> int:
        """Return how many of `count` members may be read."""
        count = min(count, self.members)
        self.members -= count
        return count
