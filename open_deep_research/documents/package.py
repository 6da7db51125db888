"""Read zip files, including Office documents and EPUB books, in memory and within limits."""

import bz2
import copy
import io
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.limits import MAX_ENTRIES, MAX_UNPACKED_BYTES, Allowance
from open_deep_research.documents.xml_tree import CHUNK_BYTES, parse_xml, stream_xml

_MANIFEST = "META-INF/manifest.xml"
# Repetitive XML packs about 30 to 1; deflate cannot do much better than 1,000 to 1.
_MAX_RATIO = 500
_HARMLESS_BYTES = 50_000_000


def _open_zip(data: bytes) -> zipfile.ZipFile:
    """Open a zip file, unless it is truncated, encrypted or a zip bomb."""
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


def _unpack_bzip2_or_lzma(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Decompress the raw bytes here, because zipfile puts no bound on what these two methods unpack."""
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


def pack(parts: Mapping[str, bytes]) -> bytes:
    """Return a zip file of these parts, for a document that was not saved as one."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Relation(NamedTuple):
    kind: str
    """The last word of the type: "slide", "hyperlink"."""
    target: str
    """The name of a part, or an outside address."""


class Package:
    """A zip file: an archive, or the parts of one document. Part names ignore case.

    Opening it or reading from it raises `DocumentError` if it is damaged, encrypted or past a limit.
    """

    def __init__(self, data: bytes, allowance: Allowance) -> None:
        self._archive = _open_zip(data)
        self._allowance = allowance
        self.entries = self._archive.infolist()
        self.parts = {entry.filename.replace("\\", "/").lower(): entry for entry in self.entries}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.parts

    def _entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self:
            raise DocumentError(f"its part {name[:80]} is missing")
        return self.parts[name.lower()]

    def _chunks(self, entry: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
        if entry.flag_bits & 1:
            raise DocumentError("it is encrypted with a password")
        try:
            if entry.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
                file: IO[bytes] = io.BytesIO(_unpack_bzip2_or_lzma(self._archive, entry))
            else:
                file = self._archive.open(entry)
            with file:
                while chunk := file.read(size):
                    yield chunk
        except NotImplementedError as error:
            raise DocumentError(f"it is packed by a method that is not supported ({entry.compress_type})") from error
        except Exception as error:  # Each decompressor has errors of its own.
            raise DocumentError(f"it is damaged ({error})") from error

    def unpack(self, entry: zipfile.ZipInfo) -> bytes:
        """Unpack one file, to at most its stated size. The caller counts it against the allowance."""
        return b"".join(self._chunks(entry, entry.file_size + 1))

    def read(self, name: str) -> bytes:
        entry = self._entry(name)
        self._allowance.spend(entry.file_size)
        return self.unpack(entry)

    def tree(self, name: str, *, keep_namespaces: bool = False) -> Element:
        return parse_xml(self.read(name), keep_namespaces=keep_namespaces)

    def stream(self, name: str, containers: set[str]) -> Iterator[Element]:
        """Parse a part with `stream_xml`. It is never held whole, so the limit for one file does not apply."""
        entry = self._entry(name)
        self._allowance.spend_in_all(entry.file_size)
        return stream_xml(self._chunks(entry, CHUNK_BYTES), containers)

    def check_not_encrypted(self) -> None:
        """Refuse an OpenDocument file whose manifest lists encrypted parts."""
        if _MANIFEST in self and self.tree(_MANIFEST).find(".//encryption-data") is not None:
            raise DocumentError("it is encrypted with a password")

    def relations(self, name: str) -> dict[str, Relation]:
        """Return what an Office part refers to, by id. The package's own relations are those of ""."""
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
        """Return the name of the part that part `name` refers to as `reference`."""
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
