"""Read Rich Text Format with striprtf, after marking up what it would drop or run together."""

import re
from dataclasses import dataclass
from itertools import groupby

from striprtf.striprtf import rtf_to_text

from open_deep_research.core.evidence import Document
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.office import markup
from open_deep_research.documents.office.markup import Block, Run, RunStyle
from open_deep_research.documents.office.symbols import in_font, is_symbol_font, symbol_of_field, tick_box
from open_deep_research.documents.ole import attached_file
from open_deep_research.documents.payload import Payload

_TOKEN = re.compile(r"(\\\*\s*)?\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)
_HIGH_BYTE = re.compile("[\x80-\xff]")
_ADDRESS = re.compile(r'HYPERLINK\s+"([^"]*)"')
# Noncharacters, which pass through striprtf as text and which no document holds.
_CELL, _ROW, _IN_TABLE, _OPEN, _CLOSE, _LOOK, _LINK, _LINK_END = _SIGNS = tuple(map(chr, range(0xFDD0, 0xFDD8)))
_SIGN_OF_WORD = {"cell": _CELL, "row": _ROW, "intbl": _IN_TABLE, "nestcell": " ", "nestrow": "\\line "}
_ASIDES = {"footnote": "Note", "annotation": "Comment", "shptxt": "Text box", "dptxbxtext": "Text box"} | {
    f"{margin}{side}": margin.title() for margin in ("header", "footer") for side in ("", "l", "r", "f")
}
# Groups that striprtf skips, though they hold a list's number or a text box.
_TRANSPARENT = {"pntext", "shp", "shpinst", "shpgrp", "do"}
_BULKY = {"pict", "objdata", "themedata", "datastore"}
_SCRIPTS = {"super": "^", "sub": "_", "nosupersub": ""}
_LOOK_SIGN = re.compile(f"{_LOOK}([_^ ])([01])([01])")
_LINKED = re.compile(f"{_LINK}([^{_LINK}{_LINK_END}]*){_LINK_END}([^{_LINK}{_LINK_END}]*){_LINK_END}")
_ASIDE = re.compile(f"{_OPEN}([A-Za-z ]+):([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_FONT = re.compile(r"\\f(\d+)(?:\\[a-z]+-?\d* ?|\{[^{}]*\}|\s)*+([^\\{};]++)(?:\{[^{}]*\})?;")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_CONTROL_WORD = re.compile(r"\\\\|\\[a-zA-Z]+-?\d* ?|\\\*|[{}\r\n]")
_UNSET_CHOICE = 25
_LONGEST_INSTRUCTION = 20_000
_WITHOUT_SIGNS = dict.fromkeys(map(ord, _SIGNS))


@dataclass
class _Group:
    look: RunStyle
    closing: str = ""
    address: str = ""
    font: str = ""
    is_replaced: bool = False
    """Whether this is a field whose saved result is left out, because its value was written already."""


def read_rtf(payload: Payload) -> Document:
    original = payload.data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    source = _spell_out(original)
    text: str = rtf_to_text(source, errors="replace")  # type: ignore[no-untyped-call]
    # Letters past U+FFFF are written as two halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\r", "\n")
    notes: list[str] = []
    others: dict[str, None] = {}

    def set_aside(aside: re.Match[str]) -> str:
        words = markup.one_line(_write(aside[2]))
        if words and aside[1] == "Note":
            notes.append(f"[^{len(notes) + 1}]: {words}")
            return f"[^{len(notes)}]"
        if words:
            others[f"{aside[1]}: {words}"] = None
        return ""

    # Twice, for a text box within a header.
    body = _write(_ASIDE.sub(set_aside, _ASIDE.sub(set_aside, text)))
    objects = EmbeddedObjects(payload, [])
    embedded = [_embedded(objects, found[1]) for found in re.finditer(r"\\objdata\b([^{}]*)", original)]
    return Document("\n\n".join(filter(None, [body, *embedded, *notes, *others])), notes=tuple(objects.notes))


def _embedded(objects: EmbeddedObjects, digits: str) -> str:
    """Read an object, whose data follows the names of its program, topic and item."""
    try:
        data = bytes.fromhex("".join(digits.split()))
    except ValueError:
        return objects.unread("", "it is damaged or stored as binary data")
    fields, at = [], 8
    for _ in range(4):
        size = int.from_bytes(data[at : at + 4], "little")
        fields.append(data[at + 4 : (at := at + 4 + size)])
    program = fields[0].rstrip(b"\0").decode("latin-1")
    return objects.read(program, lambda: attached_file(fields[3])[1] if program == "Package" else fields[3])


def _rest_of_group(source: str, start: int, limit: int) -> str:
    depth = 1
    for brace in _BRACE.finditer(source, start, start + limit):
        if not (depth := depth + (brace[0] == "{") - (brace[0] == "}")):
            return source[start : brace.start()]
    return source[start : start + limit]


def _symbol_fonts(source: str) -> dict[str, str]:
    table = _rest_of_group(source, source.find("\\fonttbl"), 1_000_000) if "\\fonttbl" in source else ""
    return {number: name for number, name in _FONT.findall(table) if is_symbol_font(name)}


def _field_value(instruction: str) -> str:
    """Return, as RTF, what a tick box, a drop-down list or a symbol field shows."""
    settings = dict(re.findall(r"\\ff(res|defres)(\d{1,4})", instruction))
    choice = int(settings.get("res", _UNSET_CHOICE))
    choice = int(settings.get("defres", 0)) if choice == _UNSET_CHOICE else choice
    if "FORMCHECKBOX" in instruction:
        return tick_box(bool(choice)) if "\\formfield" in instruction else "[tick box; its state is not saved]"
    if "FORMDROPDOWN" in instruction:
        return "".join(re.findall(r"\\ffl\b ?((?:\\.|[^\\{}])*)", instruction)[choice : choice + 1])
    return symbol_of_field(_CONTROL_WORD.sub(lambda word: "\\" if word[0] == "\\\\" else "", instruction))


def _drawn(token: str, font: str) -> str:
    """Return, as RTF, the characters that a symbol font draws for a piece of text or an escape."""
    if token.startswith("\\'"):
        token = chr(int(token[2:], 16))
    elif token.startswith("\\"):
        if token[1] not in "\\{}":
            return token
        token = token[1]
    return re.sub(r"[\\{}]", r"\\\g<0>", in_font(token, font))


def _spell_out(source: str) -> str:
    """Return the same document, with signs in its text for cells, links, asides and raised, struck or hidden words."""
    out: list[str] = []
    groups = [_Group(markup.PLAIN)]
    position = skipped_depth = 0
    fonts = _symbol_fonts(source)
    while token := _TOKEN.search(source, position):
        text, word, number = token[0], token[2], token[3]
        position = token.end()
        group, look = groups[-1], groups[-1].look
        if word == "bin":
            position += max(int(number or 0), 0)
        elif text == "{":
            groups.append(_Group(look, font=group.font))
            out.append(text)
        elif text == "}" and len(groups) > 1:
            groups.pop()
            out += [group.closing, _look_sign(groups[-1].look) if groups[-1].look != look else "", text]
            skipped_depth = skipped_depth if len(groups) >= skipped_depth else 0
        elif skipped_depth or word in _TRANSPARENT or word == "chftn":
            continue
        elif word in _BULKY:
            skipped_depth = len(groups)
        elif word in _ASIDES and not group.closing:
            group.look, group.closing = markup.PLAIN, _CLOSE
            out.append(f"{_OPEN}{_ASIDES[word]}:")
        elif word == "fldinst" and len(groups) > 1:
            address = _ADDRESS.search(source[position : position + 2000].partition("\\fldrslt")[0])
            groups[-2].address = address[1] if address and not {*"\\{}"} & {*address[1]} else ""
            skipped_depth = len(groups)
            if value := _field_value(_rest_of_group(source, position, _LONGEST_INSTRUCTION)):
                out.append(f"{{{value}}}")
                groups[-2].is_replaced = True
        elif word == "fldrslt" and len(groups) > 1 and groups[-2].is_replaced:
            skipped_depth = len(groups)
        elif word == "fldrslt" and len(groups) > 1 and groups[-2].address:
            group.closing = f"{_LINK_END}{groups[-2].address}{_LINK_END}"
            out.append(_LINK)
        elif word in _SIGN_OF_WORD:
            out.append(_SIGN_OF_WORD[word])
        elif word == "u" and group.font and (code := int(number or 0) % 0x10000) >> 8 in (0, 0xF0):
            units = in_font(chr(code), group.font).encode("utf-16-le")
            # Only the last escape may skip the character that stands in for it.
            out.append(chr(int.from_bytes(units[:2], "little")) if len(units) > 2 else "")
            out.append(f"\\u{int.from_bytes(units[-2:], 'little')} ")
        elif word:
            if word in ("f", "plain"):
                group.font = fonts.get(number or "", "")
            group.look = _changed(look, word, is_on=number != "0")
            out += [text.rstrip(), " ", _look_sign(group.look) if group.look != look else ""]
        elif group.font:
            out.append(_drawn(text, group.font))
        else:
            # Only escaped bytes are decoded by the document's code page.
            out.append(_HIGH_BYTE.sub(lambda byte: f"\\'{ord(byte[0]):02x}", text))
    return "".join(out)


def _changed(look: RunStyle, word: str, *, is_on: bool) -> RunStyle:
    if word in _SCRIPTS:
        return look._replace(script=_SCRIPTS[word] if is_on else "")
    if word in ("strike", "striked", "deleted"):
        return look._replace(is_struck=is_on)
    if word == "v":
        return look._replace(is_hidden=is_on)
    return markup.PLAIN if word == "plain" else look


def _look_sign(look: RunStyle) -> str:
    return f"{_LOOK}{look.script or ' '}{look.is_struck:d}{look.is_hidden:d}"


def _write(text: str) -> str:
    text = _LINKED.sub(lambda link: markup.link(link[1], link[2]), _with_looks(text))
    blocks: list[str | list[str]] = []
    for stretch in text.split(_ROW):
        first, *cells = stretch.split(_CELL)
        if not cells:
            blocks += first.split("\n")
            continue
        # The first cell begins with the first paragraph that says it is in a table.
        start = first.rfind("\n", 0, first.find(_IN_TABLE) if _IN_TABLE in first else None) + 1
        blocks += [*first[:start].splitlines(), [first[start:], *cells[:-1]], *cells[-1].strip(_IN_TABLE).splitlines()]
    written = []
    for is_table, run in groupby(blocks, lambda block: isinstance(block, list)):
        if is_table:
            rows = [[markup.cell([Block(cell.translate(_WITHOUT_SIGNS))]) for cell in row] for row in run]
            written.append(markup.table(rows))
        else:
            written += [str(line).translate(_WITHOUT_SIGNS).replace("\t", " ").strip() for line in run]
    return "\n\n".join(filter(None, written))


def _with_looks(text: str) -> str:
    first, *parts = _LOOK_SIGN.split(text)
    runs: list[Run] = [(markup.PLAIN, first)]
    for script, struck, hidden, words in zip(*[iter(parts)] * 4, strict=True):
        look = RunStyle("", script.strip(), struck == "1", hidden == "1")
        # Marks cannot span paragraphs or cells.
        for place, piece in enumerate(re.split(f"([\n{_CELL}{_ROW}{_IN_TABLE}]+)", words)):
            runs.append((markup.PLAIN if place % 2 else look, piece))
    return markup.join_runs([run for run in runs if run[1]])
