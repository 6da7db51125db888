"""Checks claims against their evidence: literals in code, meaning by a model."""
