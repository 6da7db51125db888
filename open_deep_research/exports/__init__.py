"""A result as Markdown, HTML, PDF, Word, JSON or BibTeX."""
