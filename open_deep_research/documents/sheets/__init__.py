"""Read workbooks and delimited text. Each format's reader fills the same `Sheet`."""

from open_deep_research.documents.sheets.reader import rows_of

__all__ = ["rows_of"]
