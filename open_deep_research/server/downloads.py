"""A result as a file to download."""

import re
import unicodedata
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Response

from open_deep_research.core.result import Result
from open_deep_research.exports.files import FORMATS, render
from open_deep_research.exports.folders import for_download

Format = Literal["md", "html", "pdf", "docx", "json", "bib", "xlsx", "csv"]
ANY_FORMAT: dict[int | str, dict[str, Any]] = {200: {"content": {media_type: {} for media_type in FORMATS.values()}}}
_LONGEST_NAME = 60


def download(result: Result, format: Format, fallback_name: str) -> Response:
    """Return the file, named by the result's title. `fallback_name` is ASCII, for a title that will not do."""
    result = for_download(result) if format == "json" else result
    titled = result.report or result.table
    stem = _file_stem(titled.title if titled else result.question) or fallback_name
    plain = stem if stem.isascii() else fallback_name
    disposition = f"attachment; filename=\"{plain}.{format}\"; filename*=UTF-8''{quote(stem)}.{format}"
    return Response(render(result, format), headers={"Content-Disposition": disposition}, media_type=FORMATS[format])


def _file_stem(title: str) -> str:
    """Join a title's first words with hyphens, in any script, to a name that every file system takes."""
    kept = (letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in re.sub("['’]", "", title[:300]))
    name = "-".join("".join(kept).split())
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME + 1].rpartition("-")[0] or name[:_LONGEST_NAME]
    return name
