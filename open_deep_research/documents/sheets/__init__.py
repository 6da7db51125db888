"""Workbooks and delimited text. Each reader fills the same `Sheet`, and is imported only when it is needed."""

from open_deep_research.documents.sheets.reader import read_delimited, read_workbook, rows_of
from open_deep_research.documents.sheets.sniff import is_delimited

__all__ = ["is_delimited", "read_delimited", "read_workbook", "rows_of"]
