"""Read the files of an archive or a mail one by one. A file that cannot be read does not stop the others."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from open_deep_research.core.errors import DocumentError, MissingExtraError, ModelError
from open_deep_research.documents.formats import identify
from open_deep_research.documents.limits import MAX_MEMBERS
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload

_NAMED_IN_A_NOTE = 3


class ContainedFile(NamedTuple):
    name: str
    size: int
    load: Callable[[], bytes]
    content_type: str = ""

    @classmethod
    def of(cls, name: str, data: bytes, content_type: str = "") -> "ContainedFile":
        return cls(name, len(data), lambda: data, content_type)


def add_members(
    outline: Outline, payload: Payload, members: Sequence[ContainedFile], *, has_text: bool = False
) -> bool:
    """Convert each file and add it to `outline`. Pictures and sound are slow, so they are read only if no text is.

    Returns whether it now has text.
    """
    admitted = members[: payload.allowance.admit(len(members))]
    media: list[tuple[str, ContainedFile]] = []
    failures: list[tuple[str, str]] = []

    def read(name: str, member: ContainedFile, *, defer_media: bool) -> bool:
        try:
            payload.allowance.spend(member.size)
            data = member.load()
            if defer_media and _is_media(Payload(data, payload.convert, name)):
                media.append((name, member))
                return False
            outline.add_member(name, payload.read_inner(data, name=name, content_type=member.content_type))
        except (DocumentError, MissingExtraError, ModelError) as error:
            failures.append((name, " ".join(str(error).split()).removeprefix(f"Cannot read {name}: ")))
            return False
        return True

    for member in admitted:
        has_text |= read(" ".join(member.name.split()) or "unnamed", member, defer_media=True)
    if has_text:
        for name, member in media:
            outline.add(f"## File: {name}\n\n[A picture or recording of {member.size:,} bytes; not read]", name)
    else:
        for name, member in media:
            has_text |= read(name, member, defer_media=False)
    for name, cause in failures:
        outline.add(f"## File: {name}\n\n[Not read: {cause}]", name)
    if failures:
        causes = "; ".join(f"{name}: {cause}" for name, cause in failures[:_NAMED_IN_A_NOTE])
        more = len(failures) - _NAMED_IN_A_NOTE
        causes += f"; and {more:,} more" if more > 0 else ""
        outline.notes.append(f"Not read: {causes}.")
    if left_out := len(members) - len(admitted):
        outline.notes.append(f"The last {left_out:,} files were not read: the limit is {MAX_MEMBERS:,} files in all.")
    return has_text


def _is_media(payload: Payload) -> bool:
    kind = identify(payload)
    return kind is not None and kind.is_media
