"""Finds a table's rows by research, merges duplicates, and says how complete the list is."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from open_deep_research.agents.context import Context
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.agents.investigation import investigate
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.writing import write_from
from open_deep_research.browser.views import within
from open_deep_research.citations.segments import unlabelled, without_addresses
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.text import byte_size, clip, count
from open_deep_research.models import schemas
from open_deep_research.models.structured_output import ask_for, parse_as
from open_deep_research.research.writer.typed_audit import Asked, audit
from open_deep_research.research.writer.typed_values import Value
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import in_turn
from open_deep_research.retrieval.terms import fold

MOST_FOUND = 300
_ROUNDS = {"quick": 2, "standard": 3}
_ROUNDS_WHEN_DEEP = 5
_SEARCHES_A_ROUND = 3
_NEIGHBOURED, _NEIGHBOURS = 3, 3
_GUIDED_MATERIAL, _GUIDED_ROWS = 5000, 20
# The signs of C++ and C# belong to the word, and 3.10 is not 31.0.
_WORD = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+[+#]*")


class _Lenient(BaseModel):
    """Takes null for "none", and one text for a list of them. A slip in one row must not cost the whole list."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        lists = ("label", "labels", "also", "searches")
        given = {key: each for key, each in value.items() if each is not None}
        return {key: [each] if key in lists and isinstance(each, str) else each for key, each in given.items()}


class _Entry(_Lenient):
    name: str
    labels: list[str] = Field(default=[], validation_alias=AliasChoices("label", "labels"))
    also: list[str] = []


class _Listing(_Lenient):
    rows: list[_Entry | str]
    is_complete: bool = False
    remark: str = ""
    searches: list[str] = []


@dataclass
class Found:
    names: list[Value] = field(default_factory=list)
    completeness: str = ""


def find_rows(context: Context, topic: str) -> Found:
    """Read and search in rounds, until a source gives the whole list or a round adds nothing.

    Raises:
        ResearchError: A failure or a limit came before any row.
    """
    gather, finder = Gatherer(context, topic), _Finder(context, topic)
    passages, notes = gather(topic), list[str]()
    if context.settings.effort != "quick":
        [report] = investigate(context, [f"List all of these by name, and say if a source lists them all: {topic}"])
        passages, notes = in_turn([context.evidence.cited_in(report.outcome.report), passages]), [report.outcome.report]
    ending = "The last search still found new ones, so there may be more."
    for number in range(_ROUNDS.get(context.settings.effort or "", _ROUNDS_WHEN_DEEP)):
        if number:
            passages, notes = in_turn([gather(query) for query in finder.searches or [f"list of {topic}"]]), []
        try:
            added = finder.read(passages, notes)
        except (ModelError, BudgetExceededError) as error:
            if not finder.names:
                raise
            context.span.note_early_stop(error)
            ending = f"The search for rows was cut short ({clip(str(error), 200)}), so there may be more."
            break
        if len(finder.names) >= MOST_FOUND:
            ending = f"The search stops at {MOST_FOUND} rows, so there may be more: give them with --rows."
            break
        if finder.is_complete and finder.names:
            ending = "The model judges the list complete, from its sources."
            break
        if number and not added:
            ending = "A further search added none, but no source gives the whole list, so there may be more."
            break
    if gather.failure and not finder.names:
        raise gather.failure
    return finder.audited(ending if not gather.failure else f"A search failed, so there may be more: {gather.failure}.")


def name_key(name: str) -> str:
    """Return what is left of a name without case, accents, punctuation and a leading "the"."""
    words = _WORD.findall(fold(name))
    return " ".join(words[1:] if len(words) > 1 and words[0] == "the" else words) or name


class _Finder:
    def __init__(self, context: Context, topic: str) -> None:
        self._context, self._topic = context, topic
        self.names: list[Value] = []
        self.searches: list[str] = []
        self.is_complete, self._remark = False, ""
        self._keys: set[str] = set()
        self._read: list[Passage] = []

    def read(self, passages: list[Passage], notes: list[str]) -> int:
        """Add the rows that the writer finds in what it has not read yet, and return their number."""
        if not (passages := [each for each in self._with_neighbours(passages) if each not in self._read]):
            return 0
        self._read += passages
        listing, before = self._listing(passages, notes), len(self.names)
        for entry in (_Entry(name=each) if isinstance(each, str) else each for each in listing.rows):
            name = clip(unlabelled(entry.name), 200)
            keys = {name_key(each) for each in (name, *entry.also) if each.strip()}
            if name and not keys & self._keys and len(self.names) < MOST_FOUND:
                self.names.append(Value(name, "unchecked", "", labels=tuple(entry.labels)))
            self._keys |= keys
        self.is_complete, self.searches = listing.is_complete, listing.searches[:_SEARCHES_A_ROUND]
        self._remark = clip(without_addresses(unlabelled(listing.remark)), 300)
        return len(self.names) - before

    def audited(self, ending: str) -> Found:
        audit(self._context, [Asked(f"Name one of: {clip(self._topic, 300)}", each) for each in self.names], self._read)
        kept = [each for each in self.names if each.value is not None]
        sources = count(len({quote.source.id for each in kept for quote in each.quotes}), "source")
        unfounded = len(self.names) - len(kept)
        sentences = [
            f"Research found {count(len(kept), 'row')} in {sources}.",
            f"It left out {count(unfounded, 'name')} that no source supports." if unfounded else "",
            ending,
            self._remark,
        ]
        return Found(kept, " ".join(filter(None, sentences)))

    def _with_neighbours(self, passages: list[Passage]) -> list[Passage]:
        """Add what follows the best passages, since a list goes on without repeating the words that found it."""

        def following() -> list[tuple[str, int, int]]:
            return [
                (best.source.id, each.start, each.end)
                for best in passages[:_NEIGHBOURED]
                for each in [later for later in cut(best.source) if later.start >= best.end][:_NEIGHBOURS]
            ]

        found = self._context.span.observe("neighbours", None, following)
        after = [Passage(self._context.evidence.source(source), start, end) for source, start, end in found]
        return list(dict.fromkeys([*passages, *after]))

    def _listing(self, passages: list[Passage], notes: list[str]) -> _Listing:
        context, system = self._context, prompt("table_rows")
        listed = "; ".join(each.words for each in self.names) or "none"
        request = f"Table: {self._topic}\nListed already: {listed}"
        if context.model("writer").is_guided():
            shown = within(passages, _GUIDED_MATERIAL, byte_size)
            entry = schemas.record(name=schemas.text(100), label=schemas.choice(each.label for each in shown))
            content = f"{context.views.brief(shown)}\n\n{request}"
            messages = [{"role": "system", "content": system}, {"role": "user", "content": content}]
            bound = schemas.record(rows=schemas.items(entry, 0, _GUIDED_ROWS))
            return ask_for(_Listing, context.model("writer"), messages, bound)
        for reminder in ("", "\nReply with the JSON object alone."):
            if listing := parse_as(_Listing, write_from(context, system, request + reminder, notes, passages)):
                return listing
        raise ModelError("The writer twice gave no list of rows in the form that was asked for")
