"""Open OLE compound files, the container of old Office documents and Outlook messages."""

import io
import re
import struct

from olefile import STGTY_STREAM, OleFileIO

from open_deep_research.core.errors import DocumentError

_SECTOR_BYTES = 512
_ATTACHMENT = re.compile(rb"..([^\0]*)\0[^\0]*\0....(....)", re.DOTALL)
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


def stream_of(file: "OleFileIO[str]", name: str) -> bytes:
    """Return a stream, whatever the case of its name. A missing one is empty."""
    return file.openstream(name).read() if file.get_type(name) == STGTY_STREAM else b""


def wrapped_file(data: bytes) -> tuple[str, bytes]:
    """Return the name, if it has one, and the content of the file that an OLE object wraps."""
    return file_in_storage(open_ole(data), "")


def file_in_storage(file: "OleFileIO[str]", storage: str) -> tuple[str, bytes]:
    """Do as `wrapped_file`, for the object in a folder of a compound file. `storage` ends with a slash."""
    for name in ("Package", "package_stream", "CONTENTS", "Workbook", "Book"):
        if content := stream_of(file, storage + name):
            return "", content
    if content := stream_of(file, storage + "\x01Ole10Native"):
        return attached_file(content[4:])
    raise DocumentError("it is in a program's own format")


def attached_file(native: bytes) -> tuple[str, bytes]:
    """Unwrap a file that was dragged into a document. Its label and two paths stand before it."""
    if header := _ATTACHMENT.match(native):
        start = header.end() + int.from_bytes(header[2], "little") + 4
        size = int.from_bytes(native[start - 4 : start], "little")
        if start + size <= len(native):
            return header[1].decode("cp1252", "replace"), native[start : start + size]
    raise DocumentError("it is in a program's own format")
