"""Lay out a mail's headers, body and attachments, whichever format it came in."""

from collections.abc import Mapping, Sequence

from open_deep_research.core.evidence import Document
from open_deep_research.documents.container import ContainedFile, add_members
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload


def write_mail(
    payload: Payload, headers: Mapping[str, str], body: str, attachments: Sequence[ContainedFile]
) -> Document:
    headers = {**headers, "Attachments": ", ".join(attachment.name for attachment in attachments)}
    outline = Outline()
    outline.add("\n".join(f"{name}: {value}" for name, value in headers.items() if value), "message")
    outline.add(body)
    add_members(outline, payload, attachments, has_text=bool(body))
    return outline.document(headers["Subject"])
