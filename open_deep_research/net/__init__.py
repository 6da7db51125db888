"""One HTTP client with one address policy."""
