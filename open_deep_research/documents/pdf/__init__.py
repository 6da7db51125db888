"""Convert PDF files to Markdown."""

from open_deep_research.documents.pdf.reader import read_pdf, render_page

__all__ = ["read_pdf", "render_page"]
