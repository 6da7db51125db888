"""The marker that a picture leaves in a document's text, such as `[Picture: Sales by year](#page=3)`."""

import re

from open_deep_research.core.evidence import LINK

PICTURE_MARKER = re.compile(r"\[Picture(?:: [^\[\]]*)?\]\((#[^()\s]+)\)")
_ROUND = str.maketrans("[]", "()")


def picture_marker(caption: str, fragment: str) -> str:
    """Return a link to where the picture is in its own file, which `visualizer` can follow."""
    words = " ".join(caption.translate(_ROUND).split())
    return f"[Picture: {words}](#{fragment})" if words else f"[Picture](#{fragment})"


def without_text_links(markdown: str) -> str:
    """Replace each link with its text, but keep the pictures' markers."""
    return LINK.sub(lambda link: link[0] if PICTURE_MARKER.fullmatch(link[0]) else link[1], markdown)
