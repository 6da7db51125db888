"""Checks of claims against evidence: single claims, the audit of a text, attribution and rechecking."""
