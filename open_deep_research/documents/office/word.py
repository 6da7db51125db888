"""Word documents: the text with its tracked changes accepted, then notes, comments, changes, headers and footers."""

import re
from dataclasses import dataclass, field
from html import unescape

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.html.tables import Cell
from open_deep_research.documents.office import markup
from open_deep_research.documents.office.graphics import graphic
from open_deep_research.documents.office.markup import PLAIN, Block, Look, Run, integer, join_blocks, join_runs
from open_deep_research.documents.office.maths import equation
from open_deep_research.documents.office.word_styles import Role, Styles, value
from open_deep_research.documents.office.word_tokens import parse_equation, tokens, word_xml
from open_deep_research.documents.package import Package
from open_deep_research.documents.payload import Payload

_CHARACTERS = {"w:tab": " ", "w:ptab": " ", "w:br": "\n", "w:cr": "\n", "w:noBreakHyphen": "-"}
_CHANGES = {"ins": "Inserted", "del": "Deleted", "moveTo": "Moved here", "moveFrom": "Moved away"}
_FIELD_LINK = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_SYMBOL_FONT = dict(
    zip(
        [
            *range(0x41, 0x5B),
            *range(0x61, 0x7B),
            0xA3,
            0xA5,
            0xAC,
            0xAE,
            0xB0,
            0xB1,
            0xB3,
            0xB4,
            0xB7,
            0xB8,
            0xB9,
            0xBB,
        ],
        "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ≤∞←→°±≥×•÷≠≈",
        strict=True,
    )
)
_WINGDINGS = {0x6F: "☐", 0xA8: "☐", 0xE0: "→", 0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"}
_CONTEXT = 40
_LONGEST_QUOTE = 120


@dataclass
class _Table:
    rows: list[list[Cell]] = field(default_factory=list)
    above: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For each column, the row and place of the last cell that began in it."""
    blocks: list[Block] = field(default_factory=list)
    column: int = 0
    span: int = 1
    continues: bool = False
    is_header: bool = False

    def add(self, blocks: list[Block]) -> None:
        new = markup.cell(blocks, columns=self.span, is_header=self.is_header)
        if self.continues and self.column in self.above:
            row, place = self.above[self.column]
            old = self.rows[row][place]
            self.rows[row][place] = old._replace(rows=len(self.rows) - row)
        else:
            self.above[self.column] = (len(self.rows) - 1, len(self.rows[-1]))
            self.rows[-1].append(new)
            self.blocks += blocks
        self.column, self.span, self.continues = self.column + self.span, 1, False


@dataclass
class _Flow:
    """A sequence of blocks in the writing: the body, a cell, a text box or a note."""

    attributes: str = ""
    is_cell: bool = False
    blocks: list[Block] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    role: Role = field(default_factory=Role)
    floats: list[Block] = field(default_factory=list)
    """Text boxes and charts, which follow the paragraph that anchors them."""
    starts: list[tuple[int, str]] = field(default_factory=list)
    """The run at which each open link or change begins, and its attributes."""
    fields: list[tuple[int, str]] = field(default_factory=list)


class _Reader:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.main = package.main_part("word/document.xml")
        self.parts = package.relations(self.main)
        self.styles = Styles(lambda kind: "".join(self._side_part(name) for name in self._named(kind)))
        self.caveats: list[str] = []
        self.changes: list[str] = []
        self.footnotes: list[str] = []
        self.comments: list[str] = []
        self._labels: dict[str, str] = {}
        self._note_counts = {"footnote": 0, "endnote": 0}
        self._quotes: dict[str, str] = {}
        self._open_quotes: dict[str, int] = {}
        self._looks: dict[str, Look] = {}
        self._roles: dict[str, Role] = {}
        self._flows: list[_Flow] = []
        self._tables: list[_Table] = []
        self._part, self._relations = self.main, self.parts
        self._look = PLAIN

    def _named(self, kind: str) -> list[str]:
        return list(dict.fromkeys(part.target for part in self.parts.values() if part.kind == kind))

    def _side_part(self, name: str) -> str:
        try:
            return word_xml(self.package.read(name))
        except DocumentError as error:
            self.caveats.append(f"{name} was not read: {error}.")
            return ""

    def read_all(self, kind: str) -> list[str]:
        """The distinct texts of the parts of a kind."""
        texts = (self.read(name, xml) for name in self._named(kind) if "<w:r" in (xml := self._side_part(name)))
        return [text for text in dict.fromkeys(texts) if text]

    def read(self, part: str, xml: str) -> str:
        self._part, self._relations = part, self.parts if part == self.main else self.package.relations(part)
        self._flows, self._tables = [flow := _Flow()], []
        looks, roles, fallbacks = self._looks, self._roles, 0
        for name, attributes, _, properties, run_text, text in tokens(xml):
            if fallbacks or name == "mc:Fallback":
                # A second copy of a drawing, for old programs.
                fallbacks += (name == "mc:Fallback" and attributes[-1:] != "/") - (name == "/mc:Fallback")
                continue
            if name == "w:r":
                look = looks.get(properties)
                if look is None:
                    look = looks[properties] = self.styles.look(properties or "")
                self._look = look
            elif name == "w:p":
                role = roles.get(properties)
                if role is None:
                    role = roles[properties] = self.styles.role(properties or "")
                flow.role = role
            elif name == "/w:p":
                if flow.runs or flow.floats or flow.role.list_id:
                    self._end_paragraph(flow)
            elif name in ("w:t", "w:delText"):
                run_text = run_text or ("" if attributes[-1:] == "/" else text)
            elif name in _CHARACTERS:
                flow.runs.append((self._look, _CHARACTERS[name]))
            else:
                if name[0] == "/":
                    self._close(name[3:], flow)
                elif not self._inline(name.partition(":")[2], attributes, text or "", flow):
                    self._open(name[2:], attributes, flow)
                flow = self._flows[-1]
            if run_text:
                flow.runs.append((self._look, unescape(run_text) if "&" in run_text else run_text))
        return join_blocks(self._flows[0].blocks)

    def _end_paragraph(self, flow: _Flow) -> None:
        role = flow.role
        text = join_runs(flow.runs, emphasise=not role.heading and not flow.is_cell).strip()
        if self._open_quotes:
            for key, start in list(self._open_quotes.items()):
                self._quote(key, flow.runs[start:])
            self._open_quotes = {key: 0 for key in self._open_quotes if len(self._quotes[key]) <= _LONGEST_QUOTE}
        label = self.styles.label(role) if role.list_id else ""
        if text:
            if role.heading and not flow.is_cell:
                text = " ".join(["#" * role.heading, *label.strip("-").split(), *text.split()])
            elif label:
                text = f"{'  ' * role.level}{label} {text}"
            flow.blocks.append(Block(text, bool(label) and not role.heading))
        flow.blocks += flow.floats
        flow.runs, flow.floats = [], []
        if flow.starts or flow.fields:
            flow.starts, flow.fields = [], []

    def _quote(self, key: str, runs: list[Run]) -> None:
        self._quotes[key] = " ".join(f"{self._quotes.get(key, '')} {''.join(text for _, text in runs)}".split())

    def _inline(self, tag: str, attributes: str, text: str, flow: _Flow) -> bool:
        """Write what stands within a line. False if the tag is nothing of the kind."""
        written = ""
        if tag in ("footnoteReference", "endnoteReference"):
            written = self._label(tag.removesuffix("Reference"), value(attributes, "w:id"))
        elif tag == "oMath":
            written = equation(parse_equation(attributes))
        elif tag == "docPr":
            written = markup.picture(value(attributes, "descr") or value(attributes, "title"))
        elif tag == "sym":
            code = int(value(attributes, "w:char") or "0", 16)
            font = {"Symbol": _SYMBOL_FONT, "Wingdings": _WINGDINGS}.get(value(attributes, "w:font"), {})
            written = font.get(code & 0xFF, chr(code) if 0x100 <= code < 0xD800 else "\ufffd")
        elif tag == "checkBox":
            written = "☐"
        elif tag in ("checked", "default"):
            if flow.runs and flow.runs[-1][1] in ("☐", "☒"):
                flow.runs[-1] = (PLAIN, "☐" if value(attributes, "w:val") in ("0", "false") else "☒")
        elif tag in ("chart", "relIds"):
            relation = self._relations.get(value(attributes, "r:id" if tag == "chart" else "r:dm"))
            flow.floats.append(Block(graphic(self.package, relation)))
        elif tag == "commentRangeStart":
            self._open_quotes[value(attributes, "w:id")] = len(flow.runs)
        elif tag == "commentRangeEnd":
            if (key := value(attributes, "w:id")) in self._open_quotes:
                self._quote(key, flow.runs[self._open_quotes.pop(key) :])
        elif tag == "fldChar":
            if (stage := value(attributes, "w:fldCharType")) == "begin":
                flow.fields.append((len(flow.runs), ""))
            elif stage == "end" and flow.fields:
                self._end_field(flow, *flow.fields.pop())
        elif tag == "instrText":
            if flow.fields:
                flow.fields[-1] = (flow.fields[-1][0], flow.fields[-1][1] + unescape(text))
        elif tag == "altChunk":
            self.caveats.append("A file that is embedded in the text was not read.")
        else:
            return False
        if written:
            flow.runs.append((PLAIN, written))
        return True

    def _label(self, kind: str, number: str) -> str:
        """Notes are numbered as they occur; their ids are arbitrary."""
        if kind + number not in self._labels:
            self._note_counts[kind] += 1
            self._labels[kind + number] = f"[^{'e' * (kind == 'endnote')}{self._note_counts[kind]}]"
        return self._labels[kind + number]

    def _end_field(self, flow: _Flow, start: int, instruction: str) -> None:
        if address := _FIELD_LINK.match(instruction):
            flow.runs[start:] = [(PLAIN, markup.link(join_runs(flow.runs[start:], emphasise=False), address[1]))]
        elif instruction.split()[:1] == ["PAGE"] and self._part != self.main:
            del flow.runs[start:]

    def _open(self, tag: str, attributes: str, flow: _Flow) -> None:
        table = self._tables[-1] if self._tables else _Table()
        if tag == "gridSpan":
            table.span = integer(value(attributes, "w:val"), 1)
        elif tag == "vMerge":
            table.continues = value(attributes, "w:val") != "restart"
        elif tag == "tblHeader":
            table.is_header = value(attributes, "w:val") not in ("0", "false")
        elif tag == "gridBefore":
            table.span = integer(value(attributes, "w:val"))
            if table.span > 0 and table.rows:
                table.add([])
            table.span = 1
        elif attributes[-1:] == "/":
            return
        elif tag == "tbl":
            self._tables.append(_Table())
        elif tag == "tr":
            table.rows.append([])
            table.column, table.is_header = 0, False
        elif tag in ("tc", "txbxContent", "footnote", "endnote", "comment"):
            self._flows.append(_Flow(attributes, is_cell=tag == "tc"))
        else:
            flow.starts.append((len(flow.runs), attributes))

    def _close(self, tag: str, flow: _Flow) -> None:
        if tag == "tc":
            self._tables[-1].add(self._flows.pop().blocks)
        elif tag == "tbl":
            table = self._tables.pop()
            is_frame = all(len(row) < 2 for row in table.rows)
            flow.blocks += table.blocks if is_frame else [Block(markup.table(table.rows))]
        elif tag == "txbxContent":
            blocks = self._flows.pop().blocks
            self._flows[-1].floats += blocks
        elif tag in ("footnote", "endnote", "comment"):
            self._end_note(tag, self._flows.pop())
        elif tag != "tr" and flow.starts:
            self._end_span(tag, flow, *flow.starts.pop())

    def _end_note(self, tag: str, note: _Flow) -> None:
        text, key = " ".join(block.text for block in note.blocks), value(note.attributes, "w:id")
        if text and tag == "comment":
            quote = self._quotes.get(key, "")
            about = quote if len(quote) <= _LONGEST_QUOTE else f"{quote[:_LONGEST_QUOTE]}…"
            self.comments.append(f"- {markup.comment(value(note.attributes, 'w:author'), text, about)}")
        elif text and value(note.attributes, "w:type") in ("", "normal"):
            self.footnotes.append(f"{self._label(tag, key)}: {text}")

    def _end_span(self, tag: str, flow: _Flow, start: int, attributes: str) -> None:
        text = join_runs(flow.runs[start:], emphasise=False)
        if tag == "fldSimple":
            self._end_field(flow, start, value(attributes, "w:instr"))
        elif tag == "rt":
            flow.runs[start:] = [(PLAIN, f"({text})")]
        elif tag == "hyperlink":
            if relation := self._relations.get(value(attributes, "r:id")):
                flow.runs[start:] = [(PLAIN, markup.link(text, relation.target))]
        elif tag in _CHANGES:
            if tag in ("del", "moveFrom"):
                del flow.runs[start:]
            if words := " ".join(text.split()):
                before = "".join(text for _, text in flow.runs[max(start - _CONTEXT, 0) : start])
                context = " ".join(before[-_CONTEXT:].split()[len(before) > _CONTEXT :])
                author = value(attributes, "w:author")
                where = f" by {author}" * bool(author) + f" after “{context}”" * bool(context)
                self.changes.append(f"- {_CHANGES[tag]}{where}: {f'~~{words}~~' if tag == 'del' else words}")


def read_word(payload: Payload) -> Document:
    package = Package(payload)
    reader = _Reader(package)
    body = reader.read(reader.main, word_xml(package.read(reader.main)))
    for kind in ("footnotes", "endnotes", "comments"):
        reader.read_all(kind)
    margins = [
        f"{kind.title()}: {markup.one_line(re.sub('_{4,}', '', text))}"
        for kind in ("header", "footer")
        for text in reader.read_all(kind)
    ]
    sections = {
        "Notes": reader.footnotes,
        "Comments": reader.comments,
        "Tracked changes": reader.changes,
        "Headers and footers": list(dict.fromkeys(margins)),
    }
    parts = [body, *("\n".join([f"## {name}\n", *lines]) for name, lines in sections.items() if lines)]
    heading = re.search(r"^#+ (.+)", body[:2000], re.MULTILINE)
    title = package.title() or (heading[1] if heading else "")
    return Document("\n\n".join(filter(None, parts)), title, notes=tuple(dict.fromkeys(reader.caveats)))
