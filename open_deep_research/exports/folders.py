"""Keep the folders of the machine that made a document out of it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import TypeVar
from urllib.parse import unquote

from pydantic import BaseModel

from open_deep_research.core.result import Result

_Model = TypeVar("_Model", bound=BaseModel)
_FILE_ADDRESS = re.compile(r"\bfile:/[^\s<>\"'`\])]+")
_FOLDERS = re.compile(r"(?<![^\s(\"'])(?:/(?:[^\s/][^/\n:;,]{0,80}(?<! )/)+|[A-Z]:\\(?:[^\\\n:;,]{1,80}\\)+)(?=\S)")
_NAME = re.compile(r"[^/]*\.zim/.*|[^/#]*(?:#.*)?$", re.IGNORECASE)


def without_folders(result: Result) -> Result:
    """Return the result with each local file under its name alone, unless two files have the same."""
    names = _short_names(citation.url for citation in result.citations)

    def in_text(text: str) -> str:
        return _FILE_ADDRESS.sub(lambda found: names.get(found[0]) or _name_of(found[0]), text)

    def in_message(text: str) -> str:
        return _FOLDERS.sub("", in_text(text))

    citations = [
        _changed(each, url=names.get(each.url, each.url), code=in_text(each.code)) for each in result.citations
    ]
    report = result.report and result.report.model_copy(
        update={"body": in_text(result.report.body), "audit": in_text(result.report.audit)}
    )
    texts = {"answer": in_text(result.answer), "explanation": in_text(result.explanation)}
    messages = {"warnings": list(map(in_message, result.warnings)), "error": result.error and in_message(result.error)}
    fields = {at: _changed(each, reason=in_text(each.reason)) for at, each in result.fields.items()}
    return result.model_copy(update={"citations": citations, "report": report, "fields": fields, **texts, **messages})


def for_download(result: Result) -> Result:
    """Return the result without folders in the fields that only JSON has, too. Other formats read the made files."""
    result = without_folders(result).model_copy(deep=True)
    for file in result.files:
        file.path = file.name
    for claim in result.claims:
        claim.text, claim.reason = without_file_addresses(claim.text), without_file_addresses(claim.reason)
        claim.references = list(map(without_file_addresses, claim.references))
    if revision := result.revision:
        revision.first_warnings = [
            _FOLDERS.sub("", without_file_addresses(warning)) for warning in revision.first_warnings
        ]
        for line in (line for section in revision.sections for line in section.lines):
            line.text = without_file_addresses(line.text)
    return result


def without_file_addresses(text: str) -> str:
    """Put each local file's name in place of its address."""
    return _FILE_ADDRESS.sub(lambda found: _name_of(found[0]), text)


def _changed(model: _Model, **values: str) -> _Model:
    """Copy only what changes, since a large table has 150,000 cells."""
    is_same = all(getattr(model, name) == value for name, value in values.items())
    return model if is_same else model.model_copy(update=values)


def _short_names(addresses: Iterable[str]) -> dict[str, str]:
    namesakes: defaultdict[str, set[str]] = defaultdict(set)
    for address in addresses:
        if address.startswith("file:"):
            namesakes[_name_of(address)].add(address)
    names: dict[str, str] = {}
    for name, group in namesakes.items():
        shared = commonprefix(list(group)).rfind("/") + 1  # noqa: RUF071
        names |= {address: unquote(address[shared:]) if len(group) > 1 else name for address in group}
    return names


def _name_of(address: str) -> str:
    found = _NAME.search(address.rstrip("/"))
    return unquote(found[0]) if found else ""
