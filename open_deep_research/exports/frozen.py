"""The part of a result that may be shown to people who cannot see its run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from open_deep_research.core.result import Result
from open_deep_research.exports.folders import without_file_addresses, without_folders
from open_deep_research.exports.markdown import as_markdown

# Named one by one, so that a field that results gain later stays private until someone decides otherwise.
_SHOWN = {"question", "status", "answer", "explanation", "citations", "claims", "report", "data", "fields", "table"}
_CUT_SHORT = "The research was cut short, so this may be incomplete."


def frozen(result: Result, folders: Iterable[Path]) -> Result:
    """Return a result's text with its quotes and verdicts, and nothing about the run or the machine.

    The run's warnings are left out, since they can name models, addresses and documents that nothing cites. So are the
    files that its code made, which can be copies of whole sources, and what a revision took out of a report.

    Args:
        result: A finished result.
        folders: Local folders whose paths must not show, even where a model has repeated one.
    """
    prefixes = sorted({f"{folder}/" for folder in folders if folder.name}, key=len, reverse=True)
    # Only where a path begins: a web address may have the same parts.
    paths = re.compile(rf"(?<![\w/.+-])(?:{'|'.join(map(re.escape, prefixes))})")
    public = Result.model_validate(_cleaned(without_folders(result).model_dump(include=_SHOWN), paths))
    numbers: dict[str, int] = {}
    for citation in public.citations:
        # A source's id is a hash of its text, which would confirm a guess at the rest.
        citation.source_id = str(numbers.setdefault(citation.source_id, len(numbers) + 1))
        citation.start, citation.end = 0, len(citation.quote)
    if public.status == "partial":
        public.warnings = [_CUT_SHORT]
    if public.table:
        public.table.estimate = None
    if public.report:
        public.question = public.report.title
        public.answer = as_markdown(public)
    return public


def _cleaned(value: Any, paths: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(each, paths) for name, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, paths) for each in value]
    return paths.sub("", without_file_addresses(value)) if isinstance(value, str) else value
