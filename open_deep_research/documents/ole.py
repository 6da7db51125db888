"""OLE compound files, which old Office documents and Outlook messages are."""

import io
import struct

from olefile import OleFileIO

from open_deep_research.core.errors import DocumentError

_SECTOR_BYTES = 512
_DAMAGED = "it is a truncated or damaged Office or Outlook file"


def open_ole(data: bytes) -> "OleFileIO[str]":
    """olefile follows a looping chain of sectors for as long as the file claims, so no claim may exceed the file."""
    if len(data) < _SECTOR_BYTES or max(struct.unpack_from("<44xI16xI4xI", data)) * _SECTOR_BYTES > len(data):
        raise DocumentError(_DAMAGED)
    try:
        file: OleFileIO[str] = OleFileIO(io.BytesIO(data))
    except (OSError, ValueError) as error:
        raise DocumentError(_DAMAGED) from error
    entries = file.direntries  # type: ignore[attr-defined]
    if any(entry is not None and entry.size > len(data) for entry in entries):
        raise DocumentError(_DAMAGED)
    return file
