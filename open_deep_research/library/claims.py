"""Keeps what depends on a note's text in step with it: the copies in its title and summary, and its confidence."""

from collections.abc import Collection
from typing import Any

from open_deep_research.core.text import clip, digest
from open_deep_research.library.notes import Note

DISPUTED, OUTDATED, OUTDATED_AT = "disputed", "outdated", "outdated_at"
"""Front matter keys: why a note is disputed; what its source says now, and when that was found."""
VERDICT_KEYS = (DISPUTED, OUTDATED, OUTDATED_AT)

_ORIGIN = " (From research on: "
_DASH = " — "
_TITLE_LENGTH, _SUMMARY_LENGTH = 100, 300


def text_of(note: Note) -> str:
    """Return what a note says."""
    return note.body or note.summary or note.title


def title_for(text: str) -> str:
    """Make a title from the first line of a text."""
    return clip(next((line.lstrip("# ") for line in text.split("\n") if line.strip("# ")), ""), _TITLE_LENGTH)


def summary_for(claim: str, origins: Collection[str]) -> str:
    """Summarise a run's finding. `origins` are the question and then the claim's setting."""
    return f"{clip(claim, _SUMMARY_LENGTH)}{_ORIGIN}{'; '.join(origins)})"


def with_setting(setting: str, claim: str) -> str:
    """Put a task or heading in front of a sentence that needs it."""
    return f"{setting}{_DASH}{claim}"


def without_setting(note: Note) -> tuple[str, str]:
    """Return the setting that a run put in front of a note's text, if any, and the rest. Other dashes stay."""
    text, origins = text_of(note), note.summary.partition(_ORIGIN)[2].removesuffix(")").split("; ")
    for start in range(len(origins)):
        setting = "; ".join(origins[start:])
        if setting and text.startswith(with_setting(setting, "")):
            return setting, text.removeprefix(with_setting(setting, ""))
    return "", text


def dependents(note: Note) -> list[str]:
    """Name the fields that hold only for the note's present text. A title or summary in other words is the user's."""
    text, summary = text_of(note), note.summary.partition(_ORIGIN)[0]
    is_summary_copied = _is_copy(summary, text)
    holds = {
        "title": _is_copy(note.title, text) or (is_summary_copied and _is_copy(note.title, note.summary)),
        "summary": is_summary_copied,
        "confidence": note.confidence != "unverified" or OUTDATED in note.extra,
    }
    return [name for name, is_dependent in holds.items() if is_dependent]


def hashes_of(note: Note) -> dict[str, str]:
    """Hash the text and its dependents. Kept in the file, the hashes show what an editor has changed since."""
    hashes = {name: _hash(getattr(note, name)) for name in dependents(note)}
    return hashes and {"text": _hash(text_of(note))} | hashes


def in_step(note: Note, hashes: Any) -> Note:
    """Return the note with its dependents renewed, if its text has changed since `hashes` were taken.

    A field that has changed too was set on purpose, and stays.
    """
    if not isinstance(hashes, dict):
        return _renewed(note, _outdated_in_first_release(note))
    if hashes.get("text") == _hash(text_of(note)):
        return note
    names = ("title", "summary", "confidence")
    return _renewed(note, [name for name in names if hashes.get(name) == _hash(getattr(note, name))])


def _outdated_in_first_release(note: Note) -> list[str]:
    """That release kept no hashes, but the summary of a run's finding shows how its text began."""
    claim, origin, _ = note.summary.partition(_ORIGIN)
    if not origin or _is_copy(claim, text_of(note)):
        return []
    return dependents(note.model_copy(update={"body": claim}))


def _renewed(note: Note, names: list[str]) -> Note:
    changes: dict[str, Any] = {}
    if "title" in names:
        changes["title"] = title_for(text_of(note))
    if "summary" in names and note.body:
        changes["summary"] = clip(note.body, _SUMMARY_LENGTH) + "".join(note.summary.partition(_ORIGIN)[1:])
    if "confidence" in names:
        extra = {key: value for key, value in note.extra.items() if key not in VERDICT_KEYS}
        changes |= {"confidence": "unverified", "checked_at": None, "extra": extra}
    return note.model_copy(update=changes) if changes else note


def _is_copy(short: str, text: str) -> bool:
    """Tell whether `short` is the text or its first line, whole or clipped."""
    wanted, opening = _plain(short), text[: 4 * len(short) + _SUMMARY_LENGTH]
    forms = (_plain(opening), _plain(opening.partition("\n")[0]))
    if short.endswith("…"):
        return any(form.startswith(wanted.removesuffix("…")) for form in forms)
    return bool(wanted) and (wanted in forms or short == title_for(opening))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).lstrip("# ").rstrip(".。")


def _hash(text: str) -> str:
    return digest(text.split())[:10]
