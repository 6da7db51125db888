"""Turns bytes into Markdown. Knows no network."""
