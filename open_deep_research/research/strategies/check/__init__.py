"""Checks someone else's text against the sources that it cites."""
