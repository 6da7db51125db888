"""Parses and edits a note's file. Only changed keys are rewritten, so the user's layout and comments survive."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import yaml

from open_deep_research.core.text import clip, digest
from open_deep_research.library.claims import in_step
from open_deep_research.library.notes import Note, NoteError, validated

FORMAT = 1
FORMAT_KEY = "odr_format"
HASHES_KEY = "odr_hashes"
MAX_BYTES = 5_000_000
KEYS = tuple(name for name in Note.model_fields if name not in ("body", "extra", "path"))
ID = re.compile(r"\w[\w-]{0,63}")

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_WIKILINK = re.compile(r"\[\[([^\[\]\n]{1,300})\]\]")
_UNCLOSED = re.compile(r"\s*---[ \t]*\n\w+:")
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_TYPED = ("int", "float", "bool")
_MAX_DEPTH = 40
_MAX_VALUES = 200_000


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # On one line, a quote that holds `---` cannot end the front matter.
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if data.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


@dataclass(frozen=True)
class NoteFile:
    """A note's file: its YAML front matter (`header`), body, byte-order mark (`mark`) and line ending."""

    header: str = ""
    body: str = ""
    mark: bytes = b""
    newline: str = "\n"

    @classmethod
    def decode(cls, data: bytes) -> "NoteFile":
        """Split a file's bytes, or raise `NoteError` if it is too large, not text, or has unclosed front matter."""
        if len(data) > MAX_BYTES:
            raise NoteError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
        mark = next((mark for mark in _BYTE_ORDER_MARKS if data.startswith(mark)), b"")
        text = _text_of(data[len(mark) :], _BYTE_ORDER_MARKS.get(mark, "utf-8"))
        newline = "\r\n" if "\r\n" in text else "\n"
        text = unix_lines(text)
        if front := _FRONT_MATTER.match(text):
            return cls(front[1], text[front.end() :], mark, newline)
        if _UNCLOSED.match(text):
            raise NoteError("its front matter has no closing ---")
        return cls("", text, mark, newline)

    def encode(self) -> bytes:
        """Return the file's bytes, with its original byte-order mark and line ending."""
        text = f"---\n{self.header}---\n{self.body}".replace("\n", self.newline)
        return self.mark + text.encode(_BYTE_ORDER_MARKS.get(self.mark, "utf-8"), errors="replace")

    def note(self, path: str, modified: str) -> Note:
        """Parse the note, or raise `NoteError`. A missing id, title or date comes from `path` and `modified`.

        If the text was edited in the file, the note has no copy of the old text, and has lost its confidence.
        """
        return in_step(*self.as_stated(path, modified))

    def as_stated(self, path: str, modified: str) -> tuple[Note, Any]:
        """Return the note exactly as the file has it, and the hashes of its last save."""
        values = _values(self.header)
        hashes = values.pop(HASHES_KEY, None)
        version = values.pop(FORMAT_KEY, None) or FORMAT
        if not str(version).isdecimal() or int(version) > FORMAT:
            raise NoteError(f"it has format {version}, and this release reads {FORMAT}: upgrade Open Deep Research")
        known = {key: value for key in KEYS if (value := values.pop(key, None)) not in (None, "")}
        if "links" in known:
            known["links"] = [link_target(link) for link in _flattened(known["links"])]
        defaults = {"id": id_from_path(path), "title": PurePosixPath(path).stem, "created_at": modified}
        note = validated(defaults | known | {"body": trimmed(self.body), "extra": values, "path": path})
        if not ID.fullmatch(note.id):
            raise NoteError(f"its id cannot be {clip(note.id, 70)!r}: use up to 64 letters, digits and hyphens")
        return note, hashes

    def has(self, key: str) -> bool:
        """Tell whether the front matter gives this key a value."""
        return _values(self.header).get(key) not in (None, "")

    def changed(self, values: dict[str, Any], body: str | None = None) -> "NoteFile":
        """Return a copy with these keys set, or removed where the value is None."""
        wanted = {
            key: value for key, value in (_values(self.header) | values).items() if values.get(key, 0) is not None
        }
        header = None
        with suppress(NoteError):
            spliced = _spliced(self.header, values)
            header = spliced if _values(spliced) == _values(_dumped(wanted)) else None
        # Anchors or a mapping in braces cannot be edited line by line.
        header = _dumped(wanted) if header is None else header
        return NoteFile(header, self.body if body is None else f"\n{body}\n", self.mark, self.newline)


def id_from_path(path: str) -> str:
    """Derive an id for a file that states none."""
    return digest(path)[:10]


def link_target(link: str) -> str:
    """Return the note that a link names: `[[folder/name#heading|label]]` gives `name`."""
    return re.split(r"[|#]", link.strip().strip("[]"))[0].rpartition("/")[2].strip().removesuffix(".md")


def links_of(note: Note) -> list[str]:
    """List the notes that a note links to, in its front matter and then in its body."""
    return list(dict.fromkeys(filter(None, [*note.links, *map(link_target, _WIKILINK.findall(note.body))])))


def unix_lines(text: str) -> str:
    """Convert all line endings to `\\n`."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def trimmed(body: str) -> str:
    """Normalise a body's line endings, and strip its leading blank lines and trailing space."""
    return unix_lines(body).lstrip("\n").rstrip()


def _text_of(data: bytes, encoding: str) -> str:
    for attempt in (encoding, "cp1252"):
        with suppress(UnicodeDecodeError):
            text = data.decode(attempt)
            # Windows' Western encoding has lone accents; long runs of them are some other encoding.
            if "\0" not in text and (attempt == encoding or not re.search(r"[^\0-\x7f]{4}", text)):
                return text
    raise NoteError("it is not UTF-8 text: save it again with that encoding")


def _flattened(value: Any) -> Iterator[str]:
    """Yield the strings in nested lists. YAML reads an unquoted [[link]] as a list in a list."""
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    elif value:
        yield str(value)


def _dumped(values: dict[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=MAX_BYTES) if values else ""


def _pairs(header: str) -> list[tuple[yaml.Node, yaml.Node]]:
    try:
        # The C parser recurses without a limit, which only a long header can exhaust.
        depth = 0
        for event in yaml.parse(header, _Loader) if len(header) > 2000 else ():
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise NoteError("its front matter is nested too deeply")
        root = yaml.compose(header, _Loader)
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or clip(str(error), 80)
        raise NoteError(f"its front matter is not YAML{f' on line {mark.line + 2}' if mark else ''}: {cause}") from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise NoteError("its front matter is not a list of `key: value` lines")
    return list(root.value) if root else []


def _values(header: str) -> dict[str, Any]:
    """Parse the front matter. A note's own fields stay text, so that `title: 1984` and `topics: [no]` work."""
    left = _MAX_VALUES

    def plain(node: yaml.Node, typed: bool, depth: int) -> Any:
        nonlocal left
        left -= 1
        if left < 0 or depth > _MAX_DEPTH:
            raise NoteError("its front matter is too large, or nested too deeply")
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, typed, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            items = ((str(plain(key, False, depth + 1)), plain(value, typed, depth + 1)) for key, value in node.value)
            return {key: value for key, value in items if typed or value is not None}
        kind = node.tag.rpartition(":")[2]
        if typed and kind in _TYPED:
            with suppress(ValueError, LookupError):
                return getattr(yaml.constructor.SafeConstructor(), f"construct_yaml_{kind}")(node)
        return None if kind == "null" else node.value

    values = {}
    for key, value in _pairs(header):
        name = str(plain(key, False, 0))
        if name in values:
            raise NoteError(f"its front matter has {name} twice")
        values[name] = plain(value, name not in KEYS, 0)
    return values


def _spliced(header: str, values: dict[str, Any]) -> str:
    lines = header.split("\n")[:-1]
    starts = {str(key.value): key.start_mark.line for key, _ in _pairs(header)}
    end = len(lines)
    for key, start in reversed(starts.items()):
        if key in values:
            while start + 1 < end <= len(lines) and (lines[end - 1].startswith("#") or not lines[end - 1].strip()):
                end -= 1
            lines[start:end] = [] if values[key] is None else [_dumped({key: values[key]})[:-1]]
        end = start
    added = {key: value for key, value in values.items() if key not in starts and value is not None}
    return "".join(f"{line}\n" for line in lines) + _dumped(added)
