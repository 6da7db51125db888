"""Revises a report: only the sections that an instruction touches are researched, written and audited."""
