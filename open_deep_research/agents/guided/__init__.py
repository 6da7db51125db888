"""Guided steps, for small models: short prompts, few tools, and replies that are bound to a schema."""
