"""Web search providers and local collections."""
