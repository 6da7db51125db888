"""Write a tree as draft Markdown in one pass. Text is never escaped, so it can be found and quoted as it reads."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from open_deep_research.documents.html import draft
from open_deep_research.documents.html.code import fenced, is_listing, source_of
from open_deep_research.documents.html.draft import BLOCK, LINE, indent, one_line, tidy, verbatim, without_anchors
from open_deep_research.documents.html.features import earlier_siblings
from open_deep_research.documents.html.links import Links
from open_deep_research.documents.html.struck import STRUCK, WHOLE
from open_deep_research.documents.html.tables import is_layout, write_table
from open_deep_research.documents.numerals import STYLE_OF_FIRST, numeral

_BLOCKS = frozenset(
    "address article aside body caption center details dialog div dl fieldset figcaption figure footer form header "  # noqa: SIM905
    "hgroup hr legend main nav noscript p section summary td textarea th tr".split()
)
_SPACED = frozenset({"button", "label", "option", "select", "time"})
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*"}
_RAISED_AS_IS = re.compile(r"\[.*\]|st|nd|rd|th|[®™©℠*†‡°]+")
_ONE_TERM = re.compile(r"[-−+]?\w+")
_ITEM_BREAK = re.compile(rf"{LINE}(?<=[\w)\]%].){LINE}*(?=[\[*]*[A-Z\d])")
_RAISED_STYLE = re.compile(r"vertical-align: *(super|sub)")
_COUNTER_STYLE = re.compile(r"list-style(?:-type)?: *((?:lower|upper)-\w+)")
_ICON_PIXELS = 50
# Each level takes up to six Python frames.
_DEEPEST = 120


class Writer:
    """A Markdown writer for one page."""

    def __init__(self, links: Links) -> None:
        self.anchor_names: list[list[str]] = []
        self._links = links
        self._out: list[str] = []
        self._waiting_names: list[str] = []
        self._depth = 0
        self._within: set[str] = set()
        self._styled_scripts: dict[int, str] = {}
        self._struck: dict[int, str | None] = {}
        self._struck_last = ""

    def write_page(self, root: LexborNode) -> str:
        # Word processors raise and lower text by style, without <sup> and <sub>.
        self._styled_scripts = {
            node.mem_id: "^" if raised[1] == "super" else "_"
            for node in root.css(':is(span, font):is([style*="super"], [style*="sub"])')
            if (raised := _RAISED_STYLE.search(node.attributes["style"] or ""))
        }
        self._struck = {node.mem_id: node.attributes[STRUCK] for node in root.parser.css(f"[{STRUCK}]")}
        return self.write(root)

    def write(self, node: LexborNode) -> str:
        """Return the draft of what is inside `node`."""
        outer, self._out = self._out, []
        self._children(node)
        written, self._out = "".join(self._out), outer
        return written

    def anchor(self, names: list[str]) -> str:
        self.anchor_names.append(names)
        return draft.anchor(len(self.anchor_names) - 1)

    def _children(self, parent: LexborNode) -> None:
        if self._depth > _DEEPEST:
            self._text(parent.text(separator=" "))
            return
        struck = self._struck.get(parent.mem_id) if self._struck and "~~" not in self._within else None
        if struck == WHOLE:
            self._strike(self._write_within("~~", parent))
            return
        self._depth += 1
        out = self._out
        for node in parent.iter(include_text=True):
            tag = node.tag
            if tag == "-text":
                if struck:
                    self._strike(node.text_content or "")
                elif self._waiting_names:
                    self._text(node.text_content or "")
                else:
                    out.append(node.text_content or "")
                continue
            if tag is None or tag == "-comment":
                continue
            if name := node.id:
                self._waiting_names.append(name)
            if handler := _HANDLERS.get(tag):
                handler(self, node)
            elif tag in _BLOCKS:
                out.append(BLOCK)
                self._children(node)
                out.append(BLOCK)
            elif tag in _SPACED:
                out.append(" " if out and out[-1][-1:].isalnum() else "")
                self._children(node)
            elif self._styled_scripts and node.mem_id in self._styled_scripts:
                self._script(node, self._styled_scripts[node.mem_id])
            else:
                self._children(node)
        self._depth -= 1

    def _text(self, text: str) -> None:
        """Write text. An anchor is held until visible text follows, so it never makes an empty element look filled."""
        if self._waiting_names and (words := text.lstrip()):
            text = text[: len(text) - len(words)] + self.anchor(self._waiting_names) + words
            self._waiting_names = []
        self._out.append(text)

    def _write_within(self, context: str, node: LexborNode) -> str:
        if context in self._within:
            return self.write(node)
        self._within.add(context)
        written = self.write(node)
        self._within.remove(context)
        return written

    def _wrap(self, inner: str, opening: str, closing: str) -> None:
        """Put inline markup round text. It must touch the words, and cannot span blocks."""
        words = inner.strip()
        if not words or LINE in words:
            self._out.append(inner)
        else:
            before = " " if inner[0].isspace() else ""
            after = " " if inner[-1].isspace() else ""
            self._out.append(f"{before}{opening}{words}{closing}{after}")

    def _strike(self, inner: str) -> None:
        for at, line in enumerate(inner.split(LINE)):
            if at:
                self._out.append(LINE)
            if line[:1].strip() and self._struck_last and self._out and self._out[-1] is self._struck_last:
                # A price may be struck in parts, which touch.
                self._out[-1] = self._out[-1].removesuffix("~~")
                self._wrap(line, "", "~~")
            else:
                self._wrap(line, "~~", "~~")
            self._struck_last = self._out[-1] if line[-1:].strip() else ""

    def _block(self, text: str) -> None:
        self._out += (BLOCK, text, BLOCK)

    def _line_break(self, node: LexborNode) -> None:
        self._out.append(LINE)

    def _heading(self, node: LexborNode) -> None:
        if text := one_line(self._write_within("plain", node)):
            self._block(text if "cell" in self._within else f"{'#' * int((node.tag or '')[1])} {text}")

    def _emphasis(self, node: LexborNode) -> None:
        mark = _MARKS[node.tag or ""]
        if mark in self._within or "plain" in self._within:
            self._children(node)
            return
        inner = self._write_within(mark, node)
        # Marks inside a word or a number would split it.
        if _joins(self._before(), inner) or _joins(inner, _after(node)) or len(inner.strip()) < 2:
            self._out.append(inner)
        else:
            self._wrap(inner, mark, mark)

    def _before(self) -> str:
        return next((part for part in reversed(self._out[-4:]) if part), "")

    def _code(self, node: LexborNode) -> None:
        if "code" in self._within:
            self._children(node)
            return
        inner = self._write_within("code", node)
        if "](" in inner or "```" in inner:
            self._out.append(inner)
        else:
            self._wrap(inner, *(("`` ", " ``") if "`" in inner else ("`", "`")))

    def _preformatted(self, node: LexborNode) -> None:
        code = source_of(node)
        if not code:
            return
        self._waiting_names += [name for inner in node.css("[id]") if (name := inner.id)]
        self._out.append(BLOCK)
        if "cell" in self._within:
            self._text(f"`{code}`")
        elif is_listing(node, code):
            self._out.append(self._write_within("plain", node).replace("\n", LINE))
        else:
            self._text(verbatim(fenced(node, code)))
        self._out.append(BLOCK)

    def _link(self, node: LexborNode) -> None:
        attributes = node.attributes
        if name := attributes.get("name"):
            self._waiting_names.append(name)
        target = "" if "link" in self._within else self._links.target(attributes.get("href"))
        if not target:
            self._children(node)
            return
        inner = self._write_within("link", node)
        if LINE in inner:
            self._linked_blocks(tidy(inner), target)
        elif inner.strip() in (target, target.removeprefix("mailto:")) or inner.lstrip().startswith("!["):
            self._out.append(inner)
        else:
            self._wrap(inner, " [" if self._before().endswith(("!", ")")) else "[", f"]({target})")

    def _linked_blocks(self, text: str, target: str) -> None:
        """Write a card that is one big link. Its heading, or else its first line, carries the target."""
        lines = text.split(LINE)
        plain = [index for index, line in enumerate(lines) if line and not line.startswith(("![", "|", "`"))]
        if plain:
            index = next((index for index in plain if lines[index].startswith("#")), plain[0])
            words = lines[index].lstrip("#- ")
            lines[index] = f"{lines[index].removesuffix(words)}[{words}]({target})"
        self._block(LINE.join(lines))

    def _image(self, node: LexborNode) -> None:
        attributes = node.attributes
        alt = one_line(attributes.get("alt") or "").replace("[", "(").replace("]", ")")
        sizes = [size for name in ("width", "height") if (size := attributes.get(name)) and size.isdecimal()]
        is_icon = any(len(size) < 4 and int(size) <= _ICON_PIXELS for size in sizes)
        if is_icon or (alt and "link" in self._within):
            self._text(f" {alt} " if alt else "")
        elif alt or sizes or "link" not in self._within:
            source = self._links.target(attributes.get("data-src") or attributes.get("src"))
            self._text(f"![{alt}]({source})" if source else alt)

    def _frame(self, node: LexborNode) -> None:
        attributes = node.attributes
        if "0" not in (attributes.get("width"), attributes.get("height")):
            if target := self._links.target(attributes.get("src")):
                self._text(f" [{one_line(attributes.get('title') or '') or f'Embedded {node.tag}'}]({target}) ")
            elif node.tag in ("video", "audio") and (source := node.css_first("source")):
                self._frame(source)

    def _input(self, node: LexborNode) -> None:
        attributes = node.attributes
        if attributes.get("type") == "checkbox" and "disabled" in attributes:
            self._text("[x] " if "checked" in attributes else "[ ] ")

    def _superscript(self, node: LexborNode) -> None:
        self._script(node, "^")

    def _subscript(self, node: LexborNode) -> None:
        self._script(node, "_")

    def _script(self, node: LexborNode, sign: str) -> None:
        inner = self._write_within("plain", node)
        words = without_anchors(inner).strip()
        is_formula = sign == "_" and words.isdecimal() and self._before()[-1:].isalpha()
        if is_formula or _RAISED_AS_IS.fullmatch(words) or (words.endswith(")") and "](" in words):
            self._out.append(inner)
        elif _ONE_TERM.fullmatch(words) and not _joins(inner, _after(node)):
            self._wrap(inner, sign, "")
        else:
            self._wrap(inner, f"{sign}(", ")")

    def _ruby_text(self, node: LexborNode) -> None:
        self._wrap(self.write(node), "(", ")")

    def _inline_quote(self, node: LexborNode) -> None:
        self._wrap(self.write(node), "“", "”")

    def _quote(self, node: LexborNode) -> None:
        if text := tidy(self.write(node)):
            self._block(text if "cell" in self._within else "> " + indent(text, "> "))

    def _list(self, node: LexborNode) -> None:
        attributes = node.attributes
        items = [item for item in node.iter() if item.tag == "li"] if node.tag == "ol" else []
        step = -1 if "reversed" in attributes else 1
        number = _integer(attributes.get("start"), len(items) if step < 0 else 1)
        style = _counter_style(attributes) if items else ""
        for item in items:
            number = _integer(item.attributes.get("value"), number)
            item.attrs["value"] = numeral(number, style)
            number += step
        is_nested = "item" in self._within
        text = tidy(self.write(node))
        if "cell" in self._within:
            text = text.removesuffix(";")
        self._out += (LINE, text, LINE) if is_nested else (BLOCK, text, BLOCK)

    def _item(self, node: LexborNode) -> None:
        attributes = node.attributes
        if not (text := tidy(self._write_within("item", node))):
            return
        if "cell" in self._within:
            self._out.append(f" {text}" if text[-1] in ".,;:" else f" {text};")
        elif text.startswith("#") and text.lstrip("#").startswith(" "):
            self._block(text)
        else:
            bullet = f"{attributes['value']}. " if attributes.get("value") else "- "
            # Not a LINE, which together with the next item's would make a blank line.
            self._out += (LINE, bullet, indent(text.replace(f"{BLOCK}- ", f"{LINE}- "), " " * len(bullet)))

    def _term(self, node: LexborNode) -> None:
        if text := one_line(self._write_within("plain", node)):
            self._out += (LINE if _follows_term(node) else BLOCK, text)

    def _definition(self, node: LexborNode) -> None:
        if text := tidy(self.write(node)):
            if _follows_term(node) and not without_anchors(text[:40]).startswith(("```", "|", "#", "- ")):
                self._out += (LINE, ": ", text, BLOCK)
            else:
                self._block(text)

    def _table(self, node: LexborNode) -> None:
        if "cell" in self._within or is_layout(node):
            self._block(self.write(node))
            return
        for caption in node.iter():
            if caption.tag == "caption":
                self._block(self.write(caption))
        self._block(write_table(node, self._cell))

    def _cell(self, node: LexborNode) -> str:
        if name := node.id:
            self._waiting_names.append(name)
        if (row := node.parent) is not None and (name := row.id):
            self._waiting_names.append(name)
        outer, self._within = self._within, {"cell", "plain"} if node.tag == "th" else {"cell"}
        text = tidy(self.write(node))
        self._within = outer
        # Names or figures stacked in a cell must not run together.
        return _ITEM_BREAK.sub("; ", text) if LINE in text and node.tag == "td" else text


def _joins(left: str, right: str) -> bool:
    return left[-1:].isalnum() and right[:1].isalnum()


def _after(node: LexborNode) -> str:
    following = node.next
    return following.text_content or "" if following is not None and following.is_text_node else ""


def _follows_term(node: LexborNode) -> bool:
    previous = next(earlier_siblings(node), None)
    return previous is not None and previous.tag == "dt"


def _counter_style(attributes: dict[str, str | None]) -> str:
    styled = _COUNTER_STYLE.search(attributes.get("style") or "")
    return styled[1] if styled else STYLE_OF_FIRST.get(attributes.get("type") or "", "")


def _integer(value: str | None, default: int) -> int:
    return int(value) if value and re.fullmatch(r"-?\d{1,9}", value) else default


_HANDLERS: dict[str, Callable[[Writer, LexborNode], None]] = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), Writer._heading),
    **dict.fromkeys(_MARKS, Writer._emphasis),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), Writer._code),
    **dict.fromkeys(("pre", "xmp", "listing", "plaintext"), Writer._preformatted),
    **dict.fromkeys(("iframe", "frame", "embed", "video", "audio"), Writer._frame),
    **dict.fromkeys(("ul", "ol", "menu"), Writer._list),
    "a": Writer._link,
    "blockquote": Writer._quote,
    "br": Writer._line_break,
    "dd": Writer._definition,
    "dt": Writer._term,
    "img": Writer._image,
    "input": Writer._input,
    "li": Writer._item,
    "q": Writer._inline_quote,
    "rt": Writer._ruby_text,
    "sub": Writer._subscript,
    "sup": Writer._superscript,
    "table": Writer._table,
}
