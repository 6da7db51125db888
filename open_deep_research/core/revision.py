"""How a revised report differs from the version before it."""

from typing import Literal

from pydantic import BaseModel


class DiffLine(BaseModel):
    """A sentence, list item, table row or other line of Markdown. Only an added one has its citation markers."""

    change: Literal["kept", "removed", "added"]
    text: str


class SectionChange(BaseModel):
    """What became of one section.

    Attributes:
        heading: The section's heading. It is empty for the text before the first heading.
        change: What the revision did to it.
        lines: Its old and new lines, in reading order. The list is empty if the section was kept.
    """

    heading: str
    change: Literal["kept", "changed", "added", "removed"]
    lines: list[DiffLine] = []


class Revision(BaseModel):
    """What makes a report a later version of another. The instruction is `Result.question`.

    Attributes:
        of: The id of the run that it revises.
        version: 2 for the revision of a first report, 3 for a revision of that, and so on.
        topic: The topic of the first version.
        earlier_title: The title of the version before.
        summary: A sentence that counts the changes.
        sections: The sections of both versions, in reading order.
        first_warnings: The warnings of the first version, which every later one repeats.
    """

    of: str
    version: int
    topic: str
    earlier_title: str
    summary: str
    sections: list[SectionChange]
    first_warnings: list[str] = []
