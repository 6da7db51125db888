"""Notes that outlast a run: Markdown files, and an index that is derived from them."""
