"""The agent that small models are trained as: one line a turn, two passages a search, and no help from the host.

Trained models depend on every word that they are shown here, so a change needs a new profile.
"""

import re
from dataclasses import dataclass

from open_deep_research.agents.calls import Call
from open_deep_research.agents.context import Context
from open_deep_research.agents.conversation import Conversation
from open_deep_research.agents.environment import Environment, Step, assistant, user
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import framed
from open_deep_research.citations.numbering import as_labels
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.outcome import Outcome, Stop
from open_deep_research.core.text import clip
from open_deep_research.models.base import Reply, Request

PASSAGES_A_SEARCH = 2
MOST_SEARCHES = 6
_LONGEST_QUERY = 300
_ACTION = re.compile(r"^[ \t]*(search|answer):[ \t]*(\S.*)$", re.MULTILINE | re.IGNORECASE)
_NOTES = re.compile(r"^[ \t]*notes:(.*)$", re.MULTILINE | re.IGNORECASE)
_CITATION = re.compile(r"\[(\d{1,4}(?:, ?\d{1,4})*)\]")
_REMINDER = 'Start your line with "search:" or "answer:".'


@dataclass(frozen=True)
class _Action:
    name: str
    argument: str
    notes: str
    said: str
    """The reply up to the end of the action. A model may go on to invent the result."""


def _action_in(text: str) -> _Action | None:
    if not (found := _ACTION.search(text)):
        return None
    notes = _NOTES.search(text, 0, found.start())
    return _Action(found[1].lower(), found[2].strip(), notes[1].strip() if notes else "", text[: found.end()])


class CompactEnvironment(Environment):
    """Passages are cited by number, since a label costs a small model six tokens that it must copy without a slip.

    In the `compact` profile the conversation grows. In `rounds` each prompt is the question, the model's last notes
    and the last result.
    """

    is_guided = True

    def __init__(self, context: Context, *, leads: bool) -> None:
        super().__init__(context, leads=leads)
        self.keeps_notes = context.settings.profile == "rounds"
        self.passages: list[Passage] = []
        """Those that it has been shown. The first is number 1."""
        self._notes, self._searches = "", 0

    def system_prompt(self) -> str:
        return prompt("compact/system", keeps_notes=self.keeps_notes)

    def reset(self, task: str) -> Request:
        self.passages, self._notes, self._searches = [], "", 0
        self._gather = Gatherer(self.context, task)
        return super().reset(task)

    def step(self, reply: Reply) -> Step:
        action = _action_in(reply.text)
        if reply.cut_off and (action is None or action.said == reply.text):
            return self._stop(Stop(kind="token", message="a reply was cut off at its length limit"))
        if action is None:
            return self._give_up() if self.lapses else self._remind(reply, _REMINDER)
        self._note_action()
        self.context.span.repairs += action.said.strip() != reply.text.strip()
        self._notes = action.notes or self._notes
        if action.name == "answer":
            return self._finish(action)
        if self._searches == MOST_SEARCHES:
            return self._stop(Stop(kind="step", message=f"{MOST_SEARCHES} searches were not enough"))
        result = self._search(clip(action.argument, _LONGEST_QUERY))
        if self.keeps_notes:
            parts = [self._opening(), self._notes and f"notes: {self._notes}", f"search: {action.argument}", result]
            opening = "\n".join(filter(None, parts))
            self.conversation = Conversation(self.system_prompt(), opening, self.context.evidence, None)
        else:
            self.conversation.add(assistant(action.said), [user(result)], "")
        return Step((Call("", "web_search", {"query": action.argument}),), observation=result)

    def notes(self, characters: int = 4000) -> str:
        return self._with_labels(self._notes)

    def transcript(self) -> list[str]:
        return self.briefing

    def outcome_so_far(self) -> Outcome:
        return Outcome(report=self.notes())

    def _briefing(self) -> list[str]:
        # Attachments are searched like any other document.
        return [self.context.background] if self.leads and self.context.background else []

    def _opening(self) -> str:
        return super()._opening() if self.leads else self.query

    def _search(self, query: str) -> str:
        self._searches += 1
        found = self._gather(query)
        best = found[:PASSAGES_A_SEARCH]
        if not self.keeps_notes:
            # What is still in the prompt is not paid for twice. A search that brings only such passages pages on.
            unseen = [passage for passage in found if passage not in self.passages][:PASSAGES_A_SEARCH]
            best = [passage for passage in unseen if passage in best] or unseen
        self.context.evidence.show(self.context.span, best)
        self.passages += [passage for passage in best if passage not in self.passages]
        lines = [f"[{self.passages.index(passage) + 1}] {_as_text(passage)}" for passage in best]
        result = framed("\n".join(lines)) if lines else "Nothing new was found."
        return f"{result}\nAnswer now." if self._searches == MOST_SEARCHES else result

    def _finish(self, action: _Action) -> Step:
        numbers = [number for citation in _CITATION.finditer(action.argument) for number in _numbers_in(citation)]
        cited = self._numbered(numbers)
        self.context.span.repairs += len(cited) < len(set(numbers))
        answer = " ".join(_CITATION.sub(" ", action.argument).split())
        self._gather.report_failure(self.context.span, has_answer=True)
        outcome = Outcome(report=f"{answer} {as_labels(cited)}".strip(), answer=answer)
        return Step((Call("", "final_answer", {"answer": answer}),), outcome=outcome, value=answer)

    def _give_up(self) -> Step:
        self.context.span.warn("The model twice wrote no action: it may not be trained in this profile (--profile).")
        return Step(outcome=self.outcome_so_far())

    def _stop(self, stop: Stop) -> Step:
        self._gather.report_failure(self.context.span, has_answer=True)
        return Step(outcome=Outcome(report=self.notes(), stop=stop))

    def _numbered(self, numbers: list[int]) -> list[Passage]:
        return [self.passages[number - 1] for number in dict.fromkeys(numbers) if 1 <= number <= len(self.passages)]

    def _with_labels(self, text: str) -> str:
        return _CITATION.sub(lambda citation: as_labels(self._numbered(_numbers_in(citation))), text)


def _numbers_in(citation: re.Match[str]) -> list[int]:
    return [int(number) for number in citation[1].split(",")]


def _as_text(passage: Passage) -> str:
    source = passage.source
    place = ", ".join(dict.fromkeys(filter(None, [clip(source.name, 80), source.heading_at(passage.start)])))
    text = "\n".join(filter(None, [source.header_at(passage.start)[:600], passage.text.strip()]))
    return f"{place}: {without_links(text)}"
