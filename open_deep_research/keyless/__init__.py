"""Answers with no key: the embedded model reads passages, and code compares what it read."""
