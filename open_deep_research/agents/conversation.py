"""An agent's prompt. It only grows at the end, so that providers can cache it, until it has to be shortened."""

import json
from dataclasses import dataclass, field

from open_deep_research.browser.views import framed, heading
from open_deep_research.citations.segments import has_labels
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.text import byte_size, clip, cut_middle, cut_to_bytes
from open_deep_research.models.base import Message, size_of
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.retrieval.ranking import rank
from open_deep_research.runs.evidence import Evidence

_WORTH_SHORTENING = 900
_RECENT_NOTES = 60
_RESTART = "Your earlier turns no longer fit, so they are condensed here. Labels still hold. Go on from this point."


@dataclass
class _Turn:
    said: Message | None
    """None for a message from the host alone."""
    results: list[Message]
    note: str
    """What the agent thought and did, for when the turn itself is gone."""
    texts: list[str]
    """The messages as they first were."""
    shown: list[Passage] = field(default_factory=list)
    shortened: bool = False

    @property
    def messages(self) -> list[Message]:
        return [self.said, *self.results] if self.said else self.results


class Conversation:
    """Old results are shortened once they add up to `keep` characters: in batches, since each edit costs the cache."""

    def __init__(self, system: str, task: str, evidence: Evidence, keep: int | None) -> None:
        self._system: Message = {"role": "system", "content": system}
        self._opening: Message = {"role": "user", "content": task}
        self._task, self._evidence, self._keep = task, evidence, keep
        self._turns: list[_Turn] = []
        """Those in the prompt."""
        self._condensed: list[_Turn] = []
        """The earlier ones, which the opening message sums up."""
        self._best_seen: list[Passage] = []
        self._instructions = ""
        """What the user has added to the task."""

    def messages(self) -> list[Message]:
        return [self._system, self._opening, *(message for turn in self._turns for message in turn.messages)]

    def transcript(self) -> list[str]:
        """Return the text of every turn, with nothing shortened."""
        return [text for turn in (*self._condensed, *self._turns) for text in turn.texts]

    def add(self, said: Message | None, results: list[Message], note: str) -> None:
        texts = [result["content"] for result in results]
        shown = self._evidence.cited_in("\n".join(texts))
        if said and said["content"]:
            texts.insert(0, said["content"])
        self._turns.append(_Turn(said, results, note, texts, shown))

    def add_message(self, message: Message) -> None:
        """Add a message from the host to the last turn."""
        if not self._turns:
            self.add(None, [message], "")
            return
        self._turns[-1].results.append(message)
        self._turns[-1].texts.append(message["content"])

    def remark(self, text: str) -> None:
        """Add a line to the last message, which has not been sent yet."""
        if self._turns and not self._turns[-1].results:
            self.add_message({"role": "user", "content": text})
        elif self._turns:
            results = self._turns[-1].results
            results[-1] = results[-1] | {"content": f"{results[-1]['content']}\n{text}"}
        else:
            self._opening = self._opening | {"content": f"{self._opening['content']}\n\n{text}".lstrip()}

    def instruct(self, instructions: str) -> None:
        """Show what is new in the user's instructions, which only grow. They outlast any shortening."""
        if added := instructions.removeprefix(self._instructions):
            self._instructions = instructions
            self.remark(added.strip())

    def shows(self, result: str) -> bool:
        """Return whether the model can still read this result."""
        return any(message["content"].startswith(result) for turn in self._turns for message in turn.results)

    def findings(self, characters: int) -> str:
        """Return the agent's notes and the passages that matter most, in about this many characters."""
        notes = [*self._old_notes(), *(turn.note for turn in self._turns if turn.note)]
        return self._condense(notes, [passage for turn in self._turns for passage in turn.shown], characters)

    def fit(self, room: int) -> None:
        """Shorten the prompt to at most `room` bytes, by enough to last for some steps."""
        old = [turn for turn in self._turns[:-1] if not turn.shortened]
        too_long = size_of(self.messages()) > room
        if not too_long and not (self._keep and sum(size_of(turn.results) for turn in old) > self._keep):
            return
        for turn in old:
            self._shorten(turn)
        for turn in self._turns:
            if turn.said:
                turn.said = _without_signed_thinking(turn.said)
                if too_long and size_of([turn.said]) > room // 3:
                    turn.said = _cut_reply(turn.said, room // 4)
        # Shortened turns pile up too, and are paid for at every step.
        piled_up = size_of([message for turn in self._turns[:-1] for message in turn.messages])
        if piled_up and (piled_up > (self._keep or room) or (too_long and size_of(self.messages()) > room * 0.7)):
            self._restart(min(room, self._keep or room) // 3)
        if self._instructions.strip() not in self._opening["content"]:
            self._opening = self._opening | {"content": self._opening["content"] + self._instructions}
        if (excess := size_of(self.messages()) - room) > 0:
            self._cut(excess)

    def _shorten(self, turn: _Turn) -> None:
        turn.shortened = True
        if turn.said:
            turn.said = _cut_reasoning(turn.said, _WORTH_SHORTENING)
        for index, result in enumerate(turn.results):
            if len(text := result["content"]) > _WORTH_SHORTENING:
                turn.results[index] = result | {"content": self._stub(text)}

    def _stub(self, text: str) -> str:
        passages = self._evidence.cited_in(text)
        if not passages or not self._keep:
            return cut_middle(text, _WORTH_SHORTENING)
        best = rank(self._task, passages)[:1]
        lines = list(dict.fromkeys(heading(passage.source) for passage in passages))
        gists = {passage: clip(without_links(passage.text), 40) for passage in passages}
        gists |= {passage: clip(without_links(best_quote(passage, self._task).text), 300) for passage in best}
        lines += [f"[@{passage.label}] {gist}" for passage, gist in gists.items()]
        return "Shortened. visit_page(label) opens one again.\n" + framed("\n".join(lines))

    def _restart(self, characters: int) -> None:
        *gone, last = self._turns
        self._condensed += gone
        condensed = self._condense(self._old_notes(), [passage for turn in gone for passage in turn.shown], characters)
        self._opening = {"role": "user", "content": f"{self._task}\n\n{_RESTART}\n{condensed}"}
        self._turns = [last]

    def _old_notes(self) -> list[str]:
        # Notes without evidence are of use only while they are recent.
        recent = len(self._condensed) - _RECENT_NOTES
        return [turn.note for n, turn in enumerate(self._condensed) if n >= recent or has_labels(turn.note)]

    def _condense(self, notes: list[str], shown: list[Passage], characters: int) -> str:
        by_worth = sorted(range(len(notes)), key=lambda n: (not has_labels(notes[n]), -n))
        kept = sorted(by_worth[: _fitting([notes[n] for n in by_worth], characters // 2)])
        text = "\n".join(notes[n] for n in kept)
        self._best_seen = rank(self._task, list(dict.fromkeys([*self._best_seen, *shown])))[:12]
        passages = dict.fromkeys([*self._evidence.cited_in("\n".join(notes)), *self._best_seen])
        quoted = [f"[@{p.label}] ({clip(p.title, 60)}) {without_links(p.text).strip()}" for p in passages]
        quoted = quoted[: _fitting(quoted, characters - len(text))] or [clip(q, characters // 2) for q in quoted[:1]]
        return "\n".join([text, framed("\n".join(quoted))] if quoted else [text]).strip()

    def _cut(self, excess: int) -> None:
        """Cut a result or a task that is too long by itself. Neither may crowd out the other."""
        results = self._turns[-1].results if self._turns else []
        task, size = self._opening["content"], sum(byte_size(result["content"]) for result in results)
        room = byte_size(task) + size - excess
        for_results = min(size, max(size - excess, room // 3, 300 * len(results)))
        for index, result in enumerate(results):
            share = byte_size(result["content"]) * for_results // (size or 1)
            results[index] = result | {"content": cut_to_bytes(result["content"], share)}
        self._opening = self._opening | {"content": cut_to_bytes(task, max(room - for_results, 1000))}


def _without_signed_thinking(said: Message) -> Message:
    """Drop thinking whose signature covers the messages before it, since those are about to change."""
    if not said.get("thinking_blocks"):
        return said
    return {name: value for name, value in said.items() if name not in ("thinking_blocks", "reasoning_content")}


def _cut_reasoning(said: Message, size: int) -> Message:
    """Shorten plain reasoning but keep its field, which some providers demand."""
    reasoning = said.get("reasoning_content")
    return said | {"reasoning_content": cut_to_bytes(reasoning, size)} if reasoning else said


def _cut_reply(said: Message, size: int) -> Message:
    """Cut a reply that is too long to send back. Its calls keep their ids, and their arguments stay JSON."""
    calls = said.get("tool_calls", [])
    share = size // (len(calls) + 2)
    shorter = _cut_reasoning(said, share) | {"content": cut_to_bytes(said["content"] or "", share) or None}
    if calls:
        shorter["tool_calls"] = [call | {"function": _cut_arguments(call["function"], share)} for call in calls]
    return shorter


def _cut_arguments(function: dict[str, str], size: int) -> dict[str, str]:
    if byte_size(function["arguments"]) <= size:
        return function
    arguments = json.loads(function["arguments"])
    cut = {name: cut_to_bytes(str(value), size // len(arguments)) for name, value in arguments.items()}
    return function | {"arguments": json.dumps(cut, ensure_ascii=False)}


def _fitting(lines: list[str], characters: int) -> int:
    """Count the leading lines that fit."""
    for number, line in enumerate(lines):
        characters -= byte_size(line) + 1
        if characters < 0:
            return number
    return len(lines)
