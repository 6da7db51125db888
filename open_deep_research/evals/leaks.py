"""Keeps benchmark runs away from published answers, and says when one may have seen them."""

import re
from collections.abc import Iterator

from open_deep_research.core.addresses import DeniedError
from open_deep_research.core.errors import RefusedError, SetupError
from open_deep_research.core.events import Failed, Observed, RunStarted, SourceStored
from open_deep_research.core.text import clip
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events

_HUB_NAMES = ("gaia", "frames-benchmark", "simpleqa", "simple_qa", "browsecomp")
LEAK_PATTERNS: tuple[str, ...] = (
    "huggingface.co/datasets/gaia-benchmark*",
    *(
        f"{hub}/{section}/*{name}*"
        for hub in ("huggingface.co", "hf.co", "hf-mirror.com")
        for section in ("datasets", "api/datasets", "spaces")
        for name in _HUB_NAMES
    ),
    # A course whose final exercise is part of GAIA: thousands of its copies hold the answers.
    "huggingface.co/spaces/*Final_Assignment*",
    "huggingface.co/datasets/agents-course*",
    "agents-course-unit4-scoring.hf.space",
    # It serves any data set's rows, and names the set only in the query.
    "datasets-server.huggingface.co",
    "openaipublic.blob.core.windows.net/simple-evals*",
    "github.com/aymeric-roucher/GAIA*",
    "raw.githubusercontent.com/aymeric-roucher/GAIA*",
    "github.com/*/2023/validation/metadata*",
    "raw.githubusercontent.com/*/2023/validation/metadata*",
    "kaggle.com/datasets/*simpleqa*",
)

_ANSWER = r"(?:(?:final|true|correct|gold|expected|reference|model)[ _-]?)?answers?|ground[ _-]?truth"
_ANSWER_FIELD = re.compile(rf"\b(?:{_ANSWER})[\"'*\\ ]{{0,6}}[:=]|^#+ (?:{_ANSWER}) *$", re.IGNORECASE | re.MULTILINE)
_ANSWER_COLUMN = re.compile(rf"[|,\t] ?\"?(?:{_ANSWER})\"? ?(?:[|,\t]|$)", re.IGNORECASE | re.MULTILINE)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_WORD = re.compile(r"[^\W_]+")
_NEAR = 600
_HEADER = 3000
_FEWEST_LETTERS = 20
_MOST_WORDS = 60


def flags_in(run_folder: RunFolder, question: str | None = None) -> list[str]:
    """List each blocked attempt and each likely answer key. `question` defaults to the run's own."""
    return list(dict.fromkeys(_flags(run_folder, question))) if run_folder.events.is_file() else []


def _flags(folder: RunFolder, question: str | None) -> Iterator[str]:
    for event in read_events(folder.events):
        if isinstance(event, RunStarted):
            question = question or event.question
        elif isinstance(event, Failed) and _was_denied(event):
            yield f"blocked: {clip(event.message, 300)}"
        elif isinstance(event, Observed) and isinstance(event.value, dict):
            yield from (f"hidden from search: {address}" for address in event.value.get("denied") or ())
        elif isinstance(event, SourceStored):
            try:
                text = folder.load_source(event.source_id).text
            except SetupError:
                yield f"not checked: {event.url}"
                continue
            if _is_answer_key(text, question or ""):
                yield f"answer key: {event.url}"


def _was_denied(event: Failed) -> bool:
    # Release 0.1.0 had no class for it, so in its logs only the wording tells.
    in_old_log = event.error == RefusedError.__name__ and event.message.endswith(" is on the deny list")
    return event.error == DeniedError.__name__ or in_old_log


def _is_answer_key(text: str, question: str) -> bool:
    in_table = bool(_ANSWER_COLUMN.search(text, 0, _HEADER))
    if not in_table and not _ANSWER_FIELD.search(text):
        return False
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "\n", text)
    # By paragraph, because a run's question may have instructions and notes on attachments around it.
    for paragraph in re.split(r"\n\s*\n", question):
        words = _WORD.findall(paragraph)[:_MOST_WORDS]
        if sum(map(len, words)) < _FEWEST_LETTERS:
            continue
        for found in re.finditer(r"(?:<br>|[\W_]){1,12}".join(map(re.escape, words)), text, re.IGNORECASE):
            before = text[max(0, found.start() - _NEAR) : found.start()]
            after = text[found.end() : found.start() + len(question) + _NEAR]
            if in_table or _ANSWER_FIELD.search(before) or _ANSWER_FIELD.search(after):
                return True
    return False
