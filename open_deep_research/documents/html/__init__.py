"""Convert web pages to Markdown."""

from open_deep_research.documents.html.reader import read_html

__all__ = ["read_html"]
