"""Recognise MIME messages by their headers, whatever the file is called and whichever program wrapped it."""

import re

from open_deep_research.documents.payload import Payload

# Blank lines; Apple Mail's count of the message's bytes; an mbox's envelope.
_HEADERS = re.compile(r"\s*+(?:\d+ *\n)?(From .*\n)?((?:[\w.-]+:.*\n(?:[ \t].*\n)*+){2,}+)(?:\n|\Z)")
_OF_MIME = {"mime-version", "content-transfer-encoding"}
_OF_TRANSPORT = {"message-id", "received", "content-type", "return-path", "delivered-to"}


def is_mail(payload: Payload) -> bool:
    headers = _HEADERS.match(payload.text[:200_000]) if payload.is_text else None
    if headers is None:
        return False
    names = {line.partition(":")[0] for line in headers[2].lower().split("\n")}
    if "content-type" in names and names & _OF_MIME:
        return True
    # A memo can open with "From:" and "To:" as well, among lines that a mail reader would not show.
    is_declared = payload.suffix in (".eml", ".emlx") or payload.media_type == "message/rfc822"
    is_sent = is_declared or bool(names & (_OF_MIME | _OF_TRANSPORT)) or bool(headers[1] and "from" in names)
    return is_sent and bool(names & {"from", "to", "subject"})
