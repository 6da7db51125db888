"""Plays a question's gold path through the real environment, so that a row is what a model would see."""

from dataclasses import dataclass

from open_deep_research.agents.environment import assistant
from open_deep_research.models.base import Message
from open_deep_research.training.episode import Episode
from open_deep_research.training.questions import Hop
from open_deep_research.training.reward import holds
from open_deep_research.training.rows import Trace


@dataclass(frozen=True)
class _Finding:
    hop: Hop
    number: int


def gold_traces(episode: Episode) -> list[Trace]:
    """Return the conversations of a perfect try, or none if a search of the path misses its evidence."""
    question, environment = episode.question, episode.environment
    conversations: list[list[Message]] = []
    findings: list[_Finding] = []

    def reply(action: str) -> None:
        notes = " ".join(f"{each.hop.question} {each.hop.answer} [{each.number}]" for each in findings)
        text = f"notes: {notes}\n{action}" if environment.keeps_notes and notes else action
        conversations.append([*episode.messages, assistant(text)])
        episode.step(text)

    def number_of(hop: Hop) -> int | None:
        """Return the number of the hop's passage, if the model can read that now."""
        prompt = "\n".join(message["content"] for message in episode.messages)
        numbers = (number for number, passage in enumerate(environment.passages, 1) if holds(passage, hop))
        return next((number for number in numbers if f"\n[{number}] " in prompt), None)

    for hop in question.evidence:
        if not number_of(hop):
            reply(f"search: {' '.join(hop.query.split())}")
        if episode.reward or not (number := number_of(hop)):
            return []
        findings.append(_Finding(hop, number))
    reply(f"answer: {question.answer} " + "".join(dict.fromkeys(f"[{each.number}]" for each in findings)))
    if not episode.reward or episode.reward.reason != "right":
        return []
    kept = conversations if environment.keeps_notes else conversations[-1:]
    return [Trace(messages=messages, prompt_messages=2, task_id=question.task_id) for messages in kept]
