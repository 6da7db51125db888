"""The files in a chat's messages."""

import base64
import mimetypes
import re
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from open_deep_research.core.errors import SetupError
from open_deep_research.server.chat.protocol import Part

_DATA_URL = re.compile(r"data:([^;,]{0,100})([^,]{0,200}),", re.IGNORECASE)


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes


def attachment_in(part: Part) -> Attachment | None:
    """Return the file whose content a part carries."""
    if part.image_url and _DATA_URL.match(part.image_url.url):
        return _decoded(part.image_url.url, None)
    if part.file and part.file.file_data:
        return _decoded(part.file.file_data, part.file.filename)
    if part.input_audio:
        return _decoded(part.input_audio.data, f"recording.{part.input_audio.format}")
    return None


def address_in(part: Part) -> str | None:
    """Return a linked picture's address. Only the run opens it, under its own rules."""
    return part.image_url.url if part.image_url and not _DATA_URL.match(part.image_url.url) else None


def _decoded(data: str, name: str | None) -> Attachment:
    """Read a data URL, or bare Base64."""
    header = _DATA_URL.match(data)
    name = name or f"attachment{(header and mimetypes.guess_extension(header[1])) or ''}"
    encoded = data[header.end() :] if header else data
    try:
        if header and not header[2].lower().endswith(";base64"):
            return Attachment(name, unquote_to_bytes(encoded))
        return Attachment(name, base64.b64decode("".join(encoded.split()), validate=True))
    except ValueError:
        raise SetupError(f"The content of {name} is not Base64: send it as a data URL") from None
