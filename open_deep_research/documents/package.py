"""Zip files, which Office documents and books also are, opened in memory and within limits."""

import bz2
import copy
import io
import lzma
import posixpath
import zipfile
import zlib
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.payload import MAX_UNPACKED_BYTES, Payload

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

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


def unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """One file of a zip, and never more of it than the zip's directory admits to."""
    if entry.flag_bits & 1:
        raise DocumentError("it is encrypted with a password")
    try:
        if entry.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            return _unpack_dense(archive, entry)
        with archive.open(entry) as stream:
            return stream.read(entry.file_size + 1)
    except NotImplementedError as error:
        raise DocumentError(f"it is packed by a method that is not supported ({entry.compress_type})") from error
    except Exception as error:  # Each decompressor has errors of its own.
        raise DocumentError(f"it is damaged ({error})") from error


def _unpack_dense(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """zipfile puts no bound on what these two methods unpack, so it is asked only for the packed bytes."""
    raw = copy.copy(entry)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
    del raw.CRC
    packed = archive.read(raw)
    if entry.compress_type == zipfile.ZIP_BZIP2:
        data = bz2.BZ2Decompressor().decompress(packed, entry.file_size)
    else:
        data = lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(
            packed[4:9] + b"\xff" * 8 + packed[9:], entry.file_size
        )
    if zlib.crc32(data) != entry.CRC:
        raise zipfile.BadZipFile("its checksum is wrong")
    return data


class Relation(NamedTuple):
    kind: str
    """The last word of the type: "slide", "hyperlink"."""
    target: str
    """The name of a part, or an outside address."""


class Package:
    """A zip whose parts make up one document."""

    def __init__(self, payload: Payload) -> None:
        self._archive = payload.archive
        self._allowance = payload.allowance
        self._entries = {entry.filename.replace("\\", "/").lower(): entry for entry in self._archive.infolist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def read(self, name: str) -> bytes:
        if name not in self:
            raise DocumentError(f"its part {name} is missing")
        entry = self._entries[name.lower()]
        self._allowance.spend(entry.file_size)
        return unpack(self._archive, entry)

    def tree(self, name: str) -> "Element":
        from open_deep_research.documents.xml_tree import parse_xml

        return parse_xml(self.read(name))

    def relations(self, name: str) -> dict[str, Relation]:
        """What an Office part refers to, by id. The package's own relations are those of ""."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        relations = {}
        for item in self.tree(listing) if listing in self else ():
            target = item.get("Target", "")
            if item.get("TargetMode") != "External":
                target = self.resolve(name, target)
            relations[item.get("Id", "")] = Relation(item.get("Type", "").rpartition("/")[2], target)
        return relations

    def resolve(self, name: str, reference: str) -> str:
        """The part that `reference` means when part `name` makes it."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), reference.replace("\\", "/"))).lstrip("/")
        return path if path in self else unquote(path)

    def main_part(self, usual: str) -> str:
        if usual in self:
            return usual
        return next((part for kind, part in self.relations("").values() if kind == "officeDocument"), usual)

    def title(self, part: str = "docProps/core.xml") -> str:
        try:
            return self.tree(part).findtext(".//title") or ""
        except DocumentError:
            return ""
