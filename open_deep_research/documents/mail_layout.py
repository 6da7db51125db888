"""Lay out a mail's headers, body and attachments, whichever format it came in."""

from collections.abc import Mapping, Sequence
from email.utils import parsedate

from open_deep_research.core.evidence import Document
from open_deep_research.documents.card import Card, iso_date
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
    return _card(headers).onto(outline.document(headers["Subject"]))


def _card(headers: Mapping[str, str]) -> Card:
    # Not parsed as a list of addresses: once decoded, a name such as "Berg, Ana" has lost its quotes.
    name, _, address = headers.get("From", "").partition("<")
    date = headers.get("Date", "")
    sent = parsedate(date)
    day = iso_date("-".join(map(str, sent[:3])) if sent else date)
    return Card(author=name.strip(' "') or address.partition(">")[0], date=day)
