"""What a run keeps on disk: its events, sources and result."""
