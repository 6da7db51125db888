"""An agent's tools and rules, apart from the model that drives them.

request = environment.reset(task)
while not (step := environment.step(model(request))).outcome:
    request = environment.request()
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any

from open_deep_research.agents.briefing import briefing
from open_deep_research.agents.calls import Call
from open_deep_research.agents.context import Context
from open_deep_research.agents.conversation import Conversation
from open_deep_research.core.outcome import Outcome, Stop
from open_deep_research.core.text import clip, digest
from open_deep_research.models.base import Message, Reply, Request, size_of

_MOST_REPEATS = 3
_LONGEST_QUERY = 600
_REPEAT = "You have done exactly this before, with the same result. Do something else, or give your final answer."


@dataclass(frozen=True)
class Step:
    """What came of one reply."""

    calls: tuple[Call, ...] = ()
    code: str | None = None
    observation: str | None = None
    outcome: Outcome | None = None
    """Set when the agent is done."""
    value: Any = None
    """The final answer as JSON data, where the model's code gave it."""


class Environment(ABC):
    """Builds each prompt and carries out each reply. An environment that `leads` is given the question itself."""

    is_guided = False
    kept_characters: int | None = None
    """How much of the old results stays whole. None keeps all that fits the window."""

    def __init__(self, context: Context, *, leads: bool) -> None:
        self.context, self.leads = context, leads
        self.task = ""
        self.conversation = Conversation("", "", context.evidence, None)
        self.briefing: list[str] = []
        self.lapses = 0
        """How often the model has failed to act since it last did."""
        self.has_consulted = False
        """Whether it has looked anything up, or was handed its material."""
        self._seen: Counter[str] = Counter()
        self._repeated_turns = self._prose_turns = 0

    @abstractmethod
    def system_prompt(self) -> str: ...

    @abstractmethod
    def step(self, reply: Reply) -> Step:
        """Carry out a reply, and add it and its results to the conversation."""

    def reset(self, task: str) -> Request:
        """Start on a task, and return the first prompt."""
        context = self.context
        self.task, self.briefing = task, self._briefing()
        was_handed_files = self.leads and bool(context.attachments or context.settings.follows)
        self.has_consulted = was_handed_files or bool(context.evidence.cited_in("\n".join([*self.briefing, task])))
        self.conversation = Conversation(self.system_prompt(), self._opening(), context.evidence, self.kept_characters)
        self._start_afresh()
        return self.request()

    def follow_up(self, task: str) -> None:
        """Go on to another task in the same conversation."""
        self.task = task
        self.conversation.remark(f"Next task: {task}")
        self._start_afresh()

    def request(self, room: int | None = None) -> Request:
        """Return the next prompt, shortened to `room` bytes if that is given."""
        tools = self._tool_schemas()
        if room is not None:
            self.conversation.fit(room - size_of([], tools))
        return Request(self.conversation.messages(), tools, continued=True, schema=self._reply_schema())

    def prepare_to_stop(self, stop: Stop) -> bool:
        """Finish what must not be left undone. Return whether the model should now be asked for its report."""
        return False

    def outcome_so_far(self) -> Outcome:
        """Return what stands if the agent stops now, with no further call."""
        return Outcome()

    def last_report(self, reply: Reply) -> Outcome:
        """Read the reply that `prepare_to_stop` asked for."""
        return Outcome()

    def notes(self, characters: int = 4000) -> str:
        """Return what the agent had found, for when its model cannot report. It costs no call."""
        findings = self.conversation.findings(characters)
        return f"My notes, and the passages that seemed to matter:\n{findings}" if findings else ""

    def transcript(self) -> list[str]:
        """Return the work in full, as the writer reads it."""
        return [*self.briefing, *self.conversation.transcript()]

    @property
    def query(self) -> str:
        """What the host searches for: the task without the paragraphs that say how to work."""
        return clip(self.task.strip().partition("\n\n")[0], _LONGEST_QUERY)

    @property
    def is_looping(self) -> bool:
        return self._repeated_turns >= _MOST_REPEATS

    @property
    def needs_sources(self) -> bool:
        """Whether an answer now would come from the model's memory, although there is something to search."""
        return not self.has_consulted and self.context.can_search and not self.context.is_legacy

    def _start_afresh(self) -> None:
        self._seen.clear()
        self.lapses = self._repeated_turns = self._prose_turns = 0

    def _briefing(self) -> list[str]:
        return briefing(self.context) if self.leads else []

    def _opening(self) -> str:
        return "\n\n".join([*self.briefing, self.task])

    def _tool_schemas(self) -> list[dict[str, Any]]:
        return []

    def _reply_schema(self) -> dict[str, Any] | None:
        return None

    def _note_action(self) -> None:
        self.lapses = self._prose_turns = 0

    def _without_repeats(self, actions: list[Any], results: list[str]) -> list[str]:
        """Return the results to show. Paging on is no repeat, since its result differs."""
        keys = [digest(action, result) for action, result in zip(actions, results, strict=True)]
        repeats = [self._seen[key] > 0 for key in keys]
        self._seen.update(keys)
        self._repeated_turns = self._repeated_turns + 1 if all(repeats) else 0
        shown = list(results)
        for index, result in enumerate(results):
            if repeats[index]:
                shown[index] = _REPEAT if self.conversation.shows(result) else f"{result}\n{_REPEAT}"
        return shown

    def _prose_is_answer(self, reply: Reply) -> bool:
        """Count a reply without an action. It is an answer if it cites evidence or comes twice in a row."""
        self._prose_turns += 1
        is_answer = not reply.cut_off and (self._prose_turns > 1 or bool(self.context.evidence.cited_in(reply.text)))
        self.context.span.repairs += is_answer
        return is_answer

    def _remind(self, reply: Reply, reminder: str) -> Step:
        self.context.span.repairs += 1
        if reply.cut_off:
            reminder = "Your reply was cut off at its length limit. Be briefer."
        else:
            self.lapses += 1
        self.conversation.add(without_calls(reply, reply.text), [user(reminder)], reply.text[:600])
        return Step()


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def without_calls(reply: Reply, text: str) -> Message:
    """Return a turn of text alone, with the reasoning that some providers want back on every turn."""
    return assistant(text) | reply.reasoning


def user(text: str) -> Message:
    return {"role": "user", "content": text}
