"""Zip files, which Office documents and books also are, opened in memory and within limits."""

import io
import zipfile

from open_deep_research.core.errors import DocumentError

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ENTRIES = 100_000
# Repetitive XML packs about 30 to 1; deflate cannot do much better than 1,000 to 1.
_MAX_RATIO = 500
_HARMLESS_BYTES = 50_000_000


def open_zip(data: bytes) -> zipfile.ZipFile:
    """The zip, or a `DocumentError` if it is truncated, encrypted or a bomb."""
    if data.count(b"PK\x01\x02") > MAX_ENTRIES:
        raise DocumentError(f"it holds more than {MAX_ENTRIES:,} files")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise DocumentError("it is a truncated or damaged zip file (its directory cannot be read)") from error
    files = [entry for entry in archive.infolist() if entry.file_size]
    if files and all(entry.flag_bits & 1 for entry in files):
        raise DocumentError("it is encrypted with a password")
    size = sum(entry.file_size for entry in files)
    limit = min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, _MAX_RATIO * len(data)))
    if size > limit:
        raise DocumentError(f"it is too large unpacked, perhaps a zip bomb ({size:,} bytes; the limit is {limit:,})")
    return archive
