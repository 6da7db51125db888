"""Read zip and tar archives, and compressed files. They are unpacked in memory, so no path in them is used."""

import io
import re
import tarfile
from functools import partial
from importlib import import_module
from zipfile import ZipInfo

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode
from open_deep_research.documents.container import ContainedFile, add_members
from open_deep_research.documents.limits import MAX_ENTRIES
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload

_SYSTEM_FILES = re.compile(r"(?:^|/)(?:__MACOSX/|\.git/|\._|\.DS_Store$|Thumbs\.db$)")
_COMPRESSED_SUFFIX = re.compile(r"\.(?:gz|bz2|xz)$", re.IGNORECASE)
_MODULES = {0x1F: "gzip", ord("B"): "bz2", 0xFD: "lzma"}
_UTF8_NAME = 0x800
_CHUNK_BYTES = 1 << 20


def read_zip(payload: Payload) -> Document:
    package = payload.package
    files = [entry for entry in package.entries if not entry.filename.endswith("/")]
    members = [ContainedFile(_name(file), file.file_size, partial(package.unpack, file)) for file in files]
    return _read(payload, members, [])


def _name(entry: ZipInfo) -> str:
    """Decode a file name. Many tools write UTF-8 or a local encoding without declaring it."""
    if entry.flag_bits & _UTF8_NAME or entry.filename.isascii():
        return entry.filename
    raw = entry.filename.encode("cp437", "replace")
    is_dos = all(character.isascii() or "À" <= character <= "ÿ" for character in entry.filename)
    return entry.filename if is_dos else decode(raw)


def read_tar(payload: Payload) -> Document:
    members, notes = [], []
    try:
        with tarfile.open(fileobj=io.BytesIO(payload.data), mode="r:", errors="replace") as archive:
            for count, entry in enumerate(archive):
                if count >= MAX_ENTRIES:
                    raise DocumentError(f"it holds more than {MAX_ENTRIES:,} files")
                if entry.isfile():
                    name = entry.name.removeprefix("./")
                    members.append(ContainedFile(name, entry.size, partial(_extract, payload, entry)))
            is_whole = payload.data[archive.offset : archive.offset + 512] == bytes(512)
    except tarfile.TarError:
        is_whole = False
    if not is_whole:
        notes.append("The archive is truncated or damaged, so files may be missing.")
    return _read(payload, members, notes)


def _extract(payload: Payload, entry: tarfile.TarInfo) -> bytes:
    if entry.issparse():
        raise DocumentError("it is a sparse file")
    data = payload.data[entry.offset_data : entry.offset_data + entry.size]
    if len(data) < entry.size:
        raise DocumentError("it is truncated")
    return data


def _read(payload: Payload, members: list[ContainedFile], notes: list[str]) -> Document:
    outline = Outline(notes)
    if not add_members(outline, payload, [member for member in members if not _SYSTEM_FILES.search(member.name)]):
        raise DocumentError(" ".join(["it holds no readable file.", *outline.notes]).rstrip("."))
    return outline.document()


def read_compressed(payload: Payload) -> Document:
    unpacked = io.BytesIO()
    try:
        with import_module(_MODULES[payload.data[0]]).open(io.BytesIO(payload.data)) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                payload.allowance.check(unpacked.tell() + len(chunk))
                payload.allowance.spend_in_all(unpacked.write(chunk))
    except EOFError as error:
        raise DocumentError("it is a truncated compressed file") from error
    name = _COMPRESSED_SUFFIX.sub("", payload.name)
    return payload.read_inner(unpacked.getvalue(), name=name, url=payload.url)
