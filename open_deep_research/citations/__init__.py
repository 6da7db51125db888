"""Cited text: its one grammar, its claims, and the numbering of its citations."""
