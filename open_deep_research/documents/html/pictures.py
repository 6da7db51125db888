"""Read the text of pictures: the labels of inline SVG, and icons that are a cell's whole value."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from open_deep_research.documents.html.features import ancestors, is_within
from open_deep_research.documents.html.hidden import hidden_from

_LABELLED = "svg, [aria-label], [title]:not(a)"
_UNDRAWN = ("defs", "symbol", "mask", "text", "foreignObject")


def spell_out_pictures(tree: LexborHTMLParser) -> None:
    for drawing in tree.tags("svg"):
        if len(drawing.text(strip=True)) > 1 and not is_within(drawing, ("svg",), 20):
            _spell_out_drawing(drawing)
    for table in tree.tags("table"):
        if not is_within(table, ("table",), 100):
            _spell_out_icons(table)


def _spell_out_drawing(drawing: LexborNode) -> None:
    labels = [label for label in drawing.css("text, foreignObject") if not is_within(label, _UNDRAWN, 6)]
    if not labels or hidden_from(drawing) == "everyone":
        return
    drawing.strip_tags(["style", "script"])
    # A span with a position of its own starts a new line.
    for line in drawing.css("tspan:is([x], [y]), foreignObject :is(br, p, div)"):
        line.insert_before(" ")
    lines = [" ".join(label.text().split()) for label in labels]
    if any(lines):
        words = "; ".join(filter(None, [_name_of(drawing), *lines]))
        drawing.replace_with(f" {words} " if is_within(drawing, ("a", "td", "th"), 2) else f" [Picture: {words}] ")


def _spell_out_icons(table: LexborNode) -> None:
    is_blank: dict[int, bool] = {}
    named: set[int] = set()
    icons = table.css(_LABELLED)
    has_headers = bool(icons) and table.css_first("th") is not None
    for icon in icons:
        lineage = [icon, *ancestors(icon, 4)]
        cell = next((node for node in lineage if node.tag in ("td", "th")), None)
        if cell is None or not (name := _name_of(icon)) or any(node.mem_id in named for node in lineage):
            continue
        # Where a table only lays out the page, a linked icon is a control.
        if not has_headers and any(node.tag == "a" for node in lineage):
            continue
        if cell.mem_id not in is_blank:
            is_blank[cell.mem_id] = _is_blank(cell)
        if is_blank[cell.mem_id] and hidden_from(icon) != "everyone":
            named.add(icon.mem_id)
            if icon.mem_id == cell.mem_id:
                cell.insert_child(name)
            else:
                icon.insert_before(f" {name} ")


def _is_blank(cell: LexborNode) -> bool:
    unseen = sum(len(drawing.text(strip=True)) for drawing in cell.css("svg"))
    if len(cell.text(strip=True)) > unseen and (unseen or cell.text().strip()):
        return False
    return cell.css_first('img[alt]:not([alt=""]), input[disabled]') is None


def _name_of(picture: LexborNode) -> str:
    attributes = picture.attributes
    name = attributes.get("aria-label") or attributes.get("title") or ""
    if not name and picture.tag == "svg":
        name = next((child.text() for child in picture.iter() if child.tag == "title"), "")
    return " ".join(name.split())
