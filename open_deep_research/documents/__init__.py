"""Convert bytes to Markdown, without using the network."""
