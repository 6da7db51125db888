"""Read Word documents: the text with its tracked changes accepted, then notes, comments, changes and headers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.embedded import EmbeddedObjects
from open_deep_research.documents.formats import is_html
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.html.tables import Cell
from open_deep_research.documents.mail_sniff import is_mail
from open_deep_research.documents.office import markup
from open_deep_research.documents.office.graphics import graphic
from open_deep_research.documents.office.markup import PLAIN, Block, Run, RunStyle, integer, join_blocks, join_runs
from open_deep_research.documents.office.maths import equation
from open_deep_research.documents.office.pictures import mark_picture
from open_deep_research.documents.office.symbols import in_font, symbol, symbol_of_field, tick_box
from open_deep_research.documents.office.word_styles import ParagraphStyle, WordStyles, is_on, properties
from open_deep_research.documents.package import Relation
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.xml_tree import attribute, local_name, strip_namespaces

_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CHANGES = {"ins": "Inserted", "del": "Deleted", "moveTo": "Moved here", "moveFrom": "Moved away"}
_SPANS = {"hyperlink", "fldSimple", "rt", *_CHANGES}
# A Fallback is a second copy of a drawing, for old programs.
_SKIPPED = {"rPr", "pPr", "tcPr", "sdtPr", "sectPr", "txBody", "Fallback", "binData"}
# These carry most of a document's attributes, and all of them are about layout or editing sessions.
_LAYOUT_TAGS = {"p", "r", "t", "tab", "ind", "spacing", "rFonts", "rtl", "top", "left", "bottom", "right"}
_FIELD_LINK = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_CONTEXT_CHARACTERS = 40
_LONGEST_QUOTE = 120


@dataclass
class _Field:
    first_run: int
    instruction: str = ""
    choice: str = ""
    """The chosen entry of a drop-down list."""


@dataclass
class _Flow:
    """A sequence of blocks that is being read: the body, a cell, a text box or a note."""

    is_cell: bool = False
    blocks: list[Block] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    """The runs of the open paragraph."""
    floats: list[Block] = field(default_factory=list)
    """Text boxes and charts, which follow the paragraph that anchors them."""
    fields: list[_Field] = field(default_factory=list)
    paragraph_font: str = ""
    font: str = ""


class _Reader:
    def __init__(self, payload: Payload) -> None:
        package = payload.package
        self.caveats: list[str] = []
        self._objects = EmbeddedObjects(payload, self.caveats)
        self.changes: list[str] = []
        self._package = package
        self._main = self._part = package.main_part("word/document.xml")
        self._main_relations = self._relations = package.relations(self._main)
        self._styles = WordStyles(next(self._parts("styles"), None), next(self._parts("numbering"), None))
        self._note_labels: dict[tuple[str, str], str] = {}
        self._note_counts = Counter[str]()
        self._quotes: dict[str, str] = {}
        self._open_quotes: dict[str, int] = {}
        """For each comment whose range is open, the run at which it begins."""

    def body(self) -> str:
        self._part, self._relations = self._main, self._main_relations
        # A tree of a whole book would be slow to build and many times the file's size.
        elements = self._package.stream(self._main, {"body"})
        content = (node for node in elements if local_name(node) not in ("document", "body"))
        return join_blocks(self._blocks(strip_namespaces(node, _LAYOUT_TAGS) for node in content))

    def notes(self) -> Iterator[str]:
        for kind in ("footnote", "endnote"):
            for note, text in self._entries(kind):
                if note.get(":type", "normal") == "normal":
                    yield f"{self._note_label(kind, note.get(':id', ''))}: {text}"

    def comments(self) -> Iterator[str]:
        for comment, text in self._entries("comment"):
            quote = self._quotes.get(comment.get(":id", ""), "")
            about = quote if len(quote) <= _LONGEST_QUOTE else f"{quote[:_LONGEST_QUOTE]}…"
            yield f"- {markup.comment(comment.get(':author', ''), text, about)}"

    def headers_and_footers(self) -> Iterator[str]:
        for kind in ("header", "footer"):
            for root in self._parts(kind):
                if text := join_blocks(self._blocks(root)):
                    yield f"{kind.title()}: {markup.one_line(re.sub('_{4,}', '', text))}"

    def _parts(self, kind: str) -> Iterator[Element]:
        """Yield each part of a kind, and resolve links against it while it is being read."""
        for name in dict.fromkeys(part.target for part in self._main_relations.values() if part.kind == kind):
            try:
                self._part, self._relations = name, self._package.relations(name)
                yield self._package.tree(name)
            except DocumentError as error:
                self.caveats.append(f"{name} was not read: {error}.")

    def _entries(self, tag: str) -> Iterator[tuple[Element, str]]:
        for root in self._parts(f"{tag}s"):
            for entry in root.iter(tag):
                if text := " ".join(block.text for block in self._blocks(entry)):
                    yield entry, text

    def _blocks(self, nodes: Iterable[Element], *, is_cell: bool = False) -> list[Block]:
        flow = _Flow(is_cell)
        self._read(nodes, flow, PLAIN)
        return flow.blocks

    def _read(self, nodes: Iterable[Element], flow: _Flow, style: RunStyle) -> None:
        for node in nodes:
            tag = node.tag
            if tag in _SKIPPED:
                continue
            if tag in ("t", "delText"):
                if node.text:
                    flow.runs.append((style, in_font(node.text, flow.font)))
            elif tag == "r":
                flow.font = self._styles.font(node, "r") or flow.paragraph_font
                self._read(node, flow, self._styles.of_run(node))
            elif tag == "p":
                flow.paragraph_font = self._styles.font(node, "p")
                self._read(node, flow, PLAIN)
                self._end_paragraph(flow, self._styles.of_paragraph(node))
            elif tag in _CHARACTERS:
                flow.runs.append((style, _CHARACTERS[tag]))
            elif tag in _SPANS:
                start = len(flow.runs)
                self._read(node, flow, style)
                self._end_span(node, flow, start)
            elif text := self._inline_text(node):
                flow.runs.append((PLAIN, text))
            else:
                self._read_other(node, flow, style)

    def _inline_text(self, node: Element) -> str:
        match node.tag:
            case "footnoteReference" | "endnoteReference":
                return self._note_label(node.tag.removesuffix("Reference"), node.get(":id", ""))
            case "oMath":
                return equation(node)
            case "inline" | "anchor" if (picture := node.find("graphic/graphicData/pic")) is not None:
                alt = attribute(node, "docPr", "descr") or attribute(node, "docPr", "title")
                # What stands in a header or a footer is a logo.
                shown = picture if self._part == self._main else None
                return mark_picture(self._package, self._relations, shown, alt)
            case "docPr":
                return markup.picture(node.get("descr") or node.get("title", ""))
            case "sym" | "symEx":
                return symbol(int(node.get(":char") or "0", 16), node.get(":font", ""))
            case "sdt" if node.find("sdtContent//p") is None and not any(
                content.tag in ("t", "sym", "symEx") for content in node.iter()
            ):
                return _unshown_value(node)
            case "checkBox":
                state = properties(node)
                return tick_box(is_on(state.get("checked", state.get("default"))))
        return ""

    def _read_other(self, node: Element, flow: _Flow, style: RunStyle) -> None:
        match node.tag:
            case "tbl":
                flow.blocks += self._table(node)
            case "txbxContent":
                flow.floats += self._blocks(node)
            case "chart" | "relIds":
                relation = self._relations.get(node.get(":id") or node.get(":dm", ""))
                flow.floats.append(Block(graphic(self._package, relation)))
            case "commentRangeStart":
                self._open_quotes[node.get(":id", "")] = len(flow.runs)
            case "commentRangeEnd" if (key := node.get(":id", "")) in self._open_quotes:
                self._extend_quote(key, flow.runs[self._open_quotes.pop(key) :])
            case "fldChar" if node.get(":fldCharType") == "begin":
                flow.fields.append(_Field(len(flow.runs)))
                self._read(node, flow, style)  # It may hold a check box.
            case "fldChar" if node.get(":fldCharType") == "end" and flow.fields:
                self._end_field(flow, flow.fields.pop())
            case "instrText" if flow.fields:
                flow.fields[-1].instruction += node.text or ""
            case "ddList" if flow.fields:
                state, entries = properties(node), [entry.get(":val", "") for entry in node.findall("listEntry")]
                index = integer(state.get("result", state.get("default")))
                flow.fields[-1].choice = entries[index] if 0 <= index < len(entries) else ""
            case "altChunk":
                flow.blocks.append(Block(self._imported(self._relations.get(node.get(":id", "")))))
            case "OLEObject" | "objectEmbed" | "objectLink":
                program = node.get("ProgID") or node.get(":progId", "")
                flow.floats.append(Block(self._objects.read_part(self._relations.get(node.get(":id", "")), program)))
            case "control":
                flow.floats.append(
                    Block(self._objects.unread(node.get(":name", ""), "it is in a program's own format"))
                )
            case _:
                self._read(node, flow, style)

    def _imported(self, relation: Relation | None) -> str:
        """Read a file that Word merges into the text on opening. A page has no menus there, so nothing is pruned."""
        if relation is None or relation.target not in self._package:
            return self._objects.read_part(None)
        name = relation.target.rpartition("/")[2]
        try:
            data = self._package.read(relation.target)
            if is_html(page := Payload(data, self._objects.payload.convert, name)) and not is_mail(page):
                return to_markdown(page.text)
            return self._objects.convert(name, lambda: data).text_content
        except DocumentError as error:
            return self._objects.unread(name, str(error))

    def _end_paragraph(self, flow: _Flow, style: ParagraphStyle) -> None:
        text = join_runs(flow.runs, emphasise=not style.heading and not flow.is_cell).strip()
        for key, start in self._open_quotes.items():
            self._extend_quote(key, flow.runs[start:])
        self._open_quotes = {key: 0 for key in self._open_quotes if len(self._quotes[key]) <= _LONGEST_QUOTE}
        label = self._styles.next_label(style) if style.list_id else ""
        if text:
            if style.heading and not flow.is_cell:
                text = " ".join(["#" * style.heading, *label.strip("-").split(), *text.split()])
            elif label:
                text = f"{'  ' * style.level}{label} {text}"
            flow.blocks.append(Block(text, is_item=bool(label) and not style.heading))
        flow.blocks += flow.floats
        flow.runs, flow.floats, flow.fields = [], [], []

    def _extend_quote(self, key: str, runs: list[Run]) -> None:
        self._quotes[key] = " ".join(f"{self._quotes.get(key, '')} {''.join(text for _, text in runs)}".split())

    def _note_label(self, kind: str, note_id: str) -> str:
        """Number the notes as they occur, because their ids are arbitrary."""
        if (kind, note_id) not in self._note_labels:
            self._note_counts[kind] += 1
            prefix = "e" if kind == "endnote" else ""
            self._note_labels[kind, note_id] = f"[^{prefix}{self._note_counts[kind]}]"
        return self._note_labels[kind, note_id]

    def _end_field(self, flow: _Flow, ended: _Field) -> None:
        start = ended.first_run
        if address := _FIELD_LINK.match(ended.instruction):
            flow.runs[start:] = [(PLAIN, markup.link(join_runs(flow.runs[start:], emphasise=False), address[1]))]
        elif shown := ended.choice or symbol_of_field(ended.instruction):
            flow.runs[start:] = [(PLAIN, shown)]
        elif ended.instruction.split()[:1] == ["PAGE"] and self._part != self._main:
            del flow.runs[start:]

    def _end_span(self, span: Element, flow: _Flow, start: int) -> None:
        """Rewrite the runs from `start` on, which are a link, a field, a phonetic guide or a tracked change."""
        text = join_runs(flow.runs[start:], emphasise=False)
        if span.tag == "fldSimple":
            self._end_field(flow, _Field(start, span.get(":instr", "")))
        elif span.tag == "rt":
            flow.runs[start:] = [(PLAIN, f"({text})")]
        elif span.tag == "hyperlink":
            if relation := self._relations.get(span.get(":id", "")):
                flow.runs[start:] = [(PLAIN, markup.link(text, relation.target))]
        else:
            if span.tag in ("del", "moveFrom"):
                del flow.runs[start:]
            if words := " ".join(text.split()):
                before = flow.runs[max(start - _CONTEXT_CHARACTERS, 0) : start]
                self.changes.append(_describe_change(span, words, before))

    def _table(self, table: Element) -> list[Block]:
        rows: list[list[Cell]] = []
        blocks: list[Block] = []
        above: dict[int, tuple[int, int]] = {}  # For each column, the row and index of the last cell that began in it.
        for row in self._children(table, "tr"):
            settings = properties(row.find("trPr"))
            is_header, column = is_on(settings.get("tblHeader")), max(integer(settings.get("gridBefore")), 0)
            rows.append([markup.cell([], columns=column, is_header=is_header)] if column else [])
            for cell in self._children(row, "tc"):
                settings, content = properties(cell.find("tcPr")), self._blocks(cell, is_cell=True)
                width = integer(settings.get("gridSpan"), 1)
                if settings.get("vMerge", "restart") != "restart" and column in above:
                    top, index = above[column]
                    rows[top][index] = rows[top][index]._replace(rows=len(rows) - top)
                else:
                    above[column] = (len(rows) - 1, len(rows[-1]))
                    rows[-1].append(markup.cell(content, columns=width, is_header=is_header))
                    blocks += content
                column += width
        # A table of one column is only a frame round its text.
        return blocks if all(len(row) < 2 for row in rows) else [Block(markup.table(rows))]

    def _children(self, parent: Element, tag: str) -> Iterator[Element]:
        """Yield the rows of a table or the cells of a row, also those within content controls."""
        for node in parent:
            if node.tag == tag:
                yield node
            elif node.tag.startswith("commentRange"):
                self._read_other(node, _Flow(), PLAIN)
            elif not node.tag.endswith("Pr"):
                yield from self._children(node, tag)


def _unshown_value(control: Element) -> str:
    """Return the value of a content control that a program has filled in without writing its text."""
    if (box := control.find("sdtPr/checkbox")) is not None:
        return tick_box(is_on(properties(box).get("checked")))
    for choices in control.findall("sdtPr/*[listItem]"):
        for item in choices:
            if item.get(":value") == choices.get(":lastValue", ""):
                return item.get(":displayText") or item.get(":value", "")
    return ""


def _describe_change(change: Element, words: str, runs_before: list[Run]) -> str:
    before = "".join(text for _, text in runs_before)
    context = before[-_CONTEXT_CHARACTERS:].split()
    if len(before) > _CONTEXT_CHARACTERS:
        context = context[1:]  # The first word may be cut.
    line = f"- {_CHANGES[change.tag]}"
    if author := change.get(":author"):
        line += f" by {author}"
    if context:
        line += f" after “{' '.join(context)}”"
    return f"{line}: ~~{words}~~" if change.tag == "del" else f"{line}: {words}"


def read_word(payload: Payload) -> Document:
    reader = _Reader(payload)
    body = reader.body()
    sections = {
        "Notes": list(reader.notes()),
        "Comments": list(reader.comments()),
        "Tracked changes": reader.changes,
        "Headers and footers": list(dict.fromkeys(reader.headers_and_footers())),
    }
    parts = [body, *("\n".join([f"## {name}\n", *lines]) for name, lines in sections.items() if lines)]
    heading = re.search(r"^#+ (.+)", body[:2000], re.MULTILINE)
    title = payload.package.title() or (heading[1] if heading else "")
    return Document("\n\n".join(filter(None, parts)), title, notes=tuple(dict.fromkeys(reader.caveats)))
