"""What a follow-up question takes over from the run or the chat before it. It is copied, so each run stands alone."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import Observed
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Turn
from open_deep_research.core.settings import ChatMessage, Settings
from open_deep_research.core.text import cut_middle
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events

_BACKGROUND_SIZE = 6000
_TURNS_KEPT = 10
_SPEAKERS = {"system": "Instructions", "user": "Question", "assistant": "Answer"}


def following(settings: Settings) -> Settings:
    """Return the settings with the earlier run's models and sources, where the user has not chosen others."""
    if not settings.follows:
        return settings
    earlier = RunFolder.find(settings.storage, settings.follows)
    inherited = earlier.settings() | {"files": [], "follows": earlier.id, "revises": False}
    inherited |= dict.fromkeys(("answer_schema", "columns", "rows", "pilot", "conversation"))
    chosen = settings.model_dump(include=settings.model_fields_set - {"follows"})
    if "model_id" in chosen and chosen["model_id"] != inherited["model_id"]:
        kept = ("docs", "web", "search", "allow_host", "deny", "only", "follows")
        inherited = {name: inherited[name] for name in kept} | {"guided": settings.guided}
    if "researcher_model" in chosen and chosen["researcher_model"] != inherited.get("researcher_model"):
        inherited |= {"profile": None}
    # A setting that was chosen to be None stays so.
    return Settings.from_stored(inherited | chosen, settings)


def inherit(context: Context, folder: RunFolder) -> Context:
    """Return the context with what the agents are told of the earlier run, and with its attachments."""
    span, evidence = context.span, context.evidence
    earlier = span.observe("earlier", None, lambda: _earlier_work(context.settings, folder))
    for source_id in earlier["sources"]:
        source = evidence.store(span, folder.load_source(source_id))
        # A library's quotation or a picture's description has a page's address without being that page.
        if source_id in earlier["opened"]:
            context.opener.remember(source)
    cited = [Passage(evidence.source(source), start, end) for source, start, end in earlier["quotes"]]
    names = [context.opener.attach_kept(*attachment) for attachment in earlier["attachments"]]
    opening = "This follows up earlier work. search_sources finds all that it read."
    opening = opening if context.settings.follows else "The chat so far. It is no source."
    background = "\n".join([opening, earlier["exchanges"], *([context.views.excerpts(cited)] if cited else [])])
    turns = [Turn(*turn) for turn in earlier.get("turns", [])]
    return replace(context, background=background, attachments=names, turns=turns)


def _earlier_work(settings: Settings, folder: RunFolder) -> dict[str, Any]:
    earlier = _copy(settings, folder) if settings.follows else _without_a_run(settings.conversation)
    if settings.conversation:
        # A chat's user can edit it, so its own messages count, and not what the earlier runs remember.
        lines = (f"{_SPEAKERS[message.role]}: {message.content}" for message in settings.conversation)
        earlier["exchanges"] = cut_middle("\n".join(lines), _BACKGROUND_SIZE)
    return earlier


def _without_a_run(conversation: list[ChatMessage]) -> dict[str, Any]:
    turns = [
        [asked.content, reply.content, ""]
        for asked, reply in pairwise(conversation)
        if (asked.role, reply.role) == ("user", "assistant")
    ]
    return {"turns": turns[-_TURNS_KEPT:], "sources": [], "opened": [], "quotes": [], "attachments": []}


def _copy(settings: Settings, folder: RunFolder) -> dict[str, Any]:
    earlier = RunFolder.find(settings.storage, settings.follows or "")
    result = earlier.load_result()
    if result is None or result.status == "failed":
        raise SetupError(f"Run {earlier.id} has not finished: `odr runs resume {earlier.id}` comes first")
    folder.take_over(earlier)
    records = [event for event in read_events(earlier.events) if isinstance(event, Observed)]
    before: dict[str, Any] = next((record.value for record in records if record.kind == "earlier"), {})
    exchange = f"Question: {result.question}\nAnswer: {result.answer or 'none was found'}\n{result.explanation}"
    turn = [result.question, result.answer, result.citations[0].title if result.citations else ""]
    return {
        "runs": [*before.get("runs", []), earlier.id],
        "turns": [*before.get("turns", []), turn][-_TURNS_KEPT:],
        "exchanges": cut_middle(f"{before.get('exchanges', '')}\n{exchange}".strip(), _BACKGROUND_SIZE),
        "sources": sorted(path.stem for path in earlier.path.glob("sources/*.json")),
        "opened": before.get("opened", []) + [record.value for record in records if record.kind == "open"],
        "quotes": [[citation.source_id, citation.start, citation.end] for citation in result.citations[:12]],
        "attachments": before.get("attachments", []) + [record.value for record in records if record.kind == "attach"],
    }
