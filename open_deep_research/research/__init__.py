"""The ways from a question to a cited answer."""
