"""The manager, the researcher and their tools."""
