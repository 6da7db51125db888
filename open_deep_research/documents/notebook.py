"""Read Jupyter notebooks: prose, code and text output."""

import json
import re
from typing import Any

from open_deep_research.core.evidence import Document
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.json_text import read_json
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.text import title_of

_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_INLINE_PICTURE = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]+")


def read_notebook(payload: Payload) -> Document:
    try:
        notebook = json.loads(payload.text)
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        kinds = [cell["cell_type"] for cell in cells]
    except (ValueError, LookupError, TypeError):
        return read_json(payload)
    metadata = notebook.get("metadata", {})
    language = metadata.get("language_info", {}).get("name") or metadata.get("kernelspec", {}).get("language", "")
    outline, title = Outline(), metadata.get("title", "")
    for number, (kind, cell) in enumerate(zip(kinds, cells, strict=True), 1):
        source = _joined(cell.get("source") or cell.get("input"))
        if kind == "markdown":
            title = title or title_of(source)
            outline.add(_INLINE_PICTURE.sub("", source), f"cell {number}")
        else:
            blocks = [_fenced(source, language if kind == "code" else ""), *map(_output, cell.get("outputs", ()))]
            outline.add("\n\n".join(filter(None, blocks)), f"cell {number}")
    return outline.document(title)


def _joined(lines: str | list[str] | None) -> str:
    return "".join(lines or "")


def _fenced(text: str, label: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{label}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return _fenced(_COLOURS.sub("", f"{output['ename']}: {output.get('evalue', '')}"), "error")
    data = output.get("data", {})
    if prose := _joined(data.get("text/markdown") or data.get("text/latex")):
        return prose
    if "text/html" in data and (prose := to_markdown(_joined(data["text/html"]))):
        return prose
    if any(kind.startswith("image/") for kind in data):
        return "[Picture]"
    printed = _COLOURS.sub("", _joined(data.get("text/plain") or output.get("text")))
    # A progress bar redraws its line; only the last state was left on the screen.
    return _fenced("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in printed.split("\n")), "output")
