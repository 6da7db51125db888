"""Open OLE compound files, the container of old Office documents and Outlook messages."""

import io
import struct

from olefile import OleFileIO

from open_deep_research.core.errors import DocumentError

_SECTOR_BYTES = 512
_DAMAGED = "it is a truncated or damaged Office or Outlook file"


def open_ole(data: bytes) -> "OleFileIO[str]":
    """Open the file, unless it claims more sectors than it holds: olefile would follow a loop for that long."""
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
