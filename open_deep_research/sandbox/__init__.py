"""Runs the manager's Python, confined."""
