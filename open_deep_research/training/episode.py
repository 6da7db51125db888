"""The product's own environment for a trainer to drive: offline, with no clock, no model and no run folder."""

from pathlib import Path

from open_deep_research.agents.compact import CompactEnvironment
from open_deep_research.agents.context import Context
from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.core.settings import Profile, Settings
from open_deep_research.models.base import Message, Reply
from open_deep_research.models.cleaning import clean_reply
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.runs.span import Span
from open_deep_research.training.questions import Question
from open_deep_research.training.reward import CUT_SHORT, Reward, reward_for


def offline(settings: Settings, corpus: Path, profile: Profile) -> Settings:
    """Return settings under which an answer can come only from the corpus, and only from the named model."""
    nothing_else: dict[str, object] = {
        "files": [],
        "mcp_servers": [],
        "fallback_model": None,
        "follows": None,
        "answer_schema": None,
    }
    settings = settings.model_copy(update=nothing_else)
    return settings.changed(docs=[corpus], profile=profile, web=False, library=False, effort="standard")


class Episodes:
    """Starts episodes on one corpus. They share its index, but none sees what another has read."""

    def __init__(self, settings: Settings, corpus: Path, profile: Profile) -> None:
        self._settings = offline(settings, corpus, profile).changed(rerank=False)
        self._fetcher = Fetcher(self._settings)
        self._fetcher.index(Span().budget)

    def start(self, question: Question) -> "Episode":
        settings, opener = self._settings, Opener(self._settings, fetcher=self._fetcher)
        context = Context(settings, Span(), ModelRegistry(settings, live=False), opener, Searcher(opener), Path(), "")
        return Episode(question, CompactEnvironment(context, leads=True))


class Episode:
    """One try at one question. Reply to `messages` with `step` until there is a `reward`."""

    def __init__(self, question: Question, environment: CompactEnvironment) -> None:
        self.question, self.environment = question, environment
        self.reward: Reward | None = None
        environment.reset(question.question)

    @property
    def messages(self) -> list[Message]:
        return self.environment.request().messages

    def step(self, text: str) -> None:
        environment = self.environment
        outcome = environment.step(clean_reply(Reply(text=text))).outcome
        if outcome and outcome.stop:
            self.reward = CUT_SHORT
        elif outcome:
            cited = environment.context.evidence.cited_in(outcome.report)
            self.reward = reward_for(self.question, outcome.answer, cited, environment.context.span.repairs)
