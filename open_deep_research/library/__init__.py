"""Stores notes that outlast a run, as Markdown files with a search index that is derived from them."""
