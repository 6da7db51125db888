"""Convert web pages to Markdown."""
