"""Convert HTML inside another format, such as a chapter or a mail. It has no menus, so nothing is pruned."""

from open_deep_research.documents.html.draft import render, without_anchors
from open_deep_research.documents.html.links import Links
from open_deep_research.documents.html.parse import keep_readable, parse
from open_deep_research.documents.html.writer import Writer


class _OutwardLinks(Links):
    """A resolver that drops links to other parts of the file, which nobody could follow."""

    def target(self, href: str | None) -> str:
        target = super().target(href)
        return target if target.lower().startswith(("http:", "https:", "ftp:", "mailto:")) else ""


def to_markdown(markup: str, url: str = "") -> str:
    tree = parse(markup)
    keep_readable(tree)
    return render(without_anchors(Writer(_OutwardLinks(url)).write_page(tree.body))) if tree.body else ""
