"""Makes checked questions from the user's documents, several candidates at a time."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from open_deep_research.core.errors import BudgetExceededError, ModelError, ResearchError, SetupError
from open_deep_research.core.result import Usage
from open_deep_research.core.settings import Role, Settings
from open_deep_research.core.text import count, digest
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.retrieval.terms import plain_words
from open_deep_research.runs.span import Span
from open_deep_research.search.collection import CollectionPassage
from open_deep_research.training.questions import Question, Synthesized
from open_deep_research.training.synthesis.asking import Asker
from open_deep_research.training.synthesis.candidates import MOST_HOPS, candidates
from open_deep_research.training.synthesis.corpus import index_corpus, read_corpus
from open_deep_research.training.synthesis.draft import Flaw, Reason, gold_path
from open_deep_research.training.synthesis.links import Links, shuffled_passages
from open_deep_research.training.synthesis.review import Reviewer
from open_deep_research.training.synthesis.state import resumed_span
from open_deep_research.training.synthesis.writing import Plan, Writer

DIFFICULTIES = range(1, MOST_HOPS + 2)
USUAL_DIFFICULTIES = (1, 2, 3, 4)
_ROLES: tuple[Role, ...] = ("writer", "verifier", "researcher")
_AT_ONCE = 8
_MOST_DROPS_IN_A_ROW = 50
_MOST_FAILURES_IN_A_ROW = 10

_Outcome = Question | Flaw | BudgetExceededError


def synthesize_from_documents(
    settings: Settings,
    questions: int,
    folder: Path,
    *,
    seed: int = 0,
    difficulty: Collection[int] | None = None,
    on_progress: Callable[[str], None],
) -> Synthesized:
    """Make questions from `settings.docs`, with the writer's model, and check them with the verifier's.

    The researcher's model is the one that must not be able to answer them with no search.

    Args:
        settings: The documents, the models, and the limits. Those on cost and tokens count earlier calls too.
        questions: How many to make. If a limit is reached or the documents yield no more, there are fewer.
        folder: Its subfolder `synthesis` keeps every reply, so that another call pays for none of them again.
        seed: Chooses the passages.
        difficulty: The difficulties to keep, from 1 to 5. By default, 1 to 4.
        on_progress: Gets lines for the user, perhaps from other threads. The last ones count the drops by reason.

    Raises:
        SetupError: No model is named, an argument is wrong, or the documents cannot be read or are too large.
        ResearchError: Not one question was made. The message says why.
    """
    allowed = set(difficulty or USUAL_DIFFICULTIES)
    registry = ModelRegistry(settings)
    _check(registry, questions, folder, allowed)
    state = folder / "synthesis"
    with resumed_span(state, settings, on_progress) as span:
        corpus = read_corpus(settings, span.budget, on_progress)
        on_progress(f"Indexing {count(len(corpus), 'document')}")
        links = Links(index_corpus(corpus, state / "corpus.jsonl", settings, span.budget), corpus)
        synthesis = _Synthesis(registry, span, links, allowed, on_progress)
        stop = synthesis.make(questions, candidates(shuffled_passages(corpus, seed), links, allowed))
        span.log.flush()
    made = list(synthesis.kept.values())[:questions]
    for reason, number in synthesis.dropped.most_common():
        on_progress(f"Dropped {number:,} because {reason}")
    on_progress(f"Made {count(len(made), 'question')} {_spending(span.budget.usage)}")
    if not made:
        raise ResearchError(f"No question was made: {stop}")
    if stop:
        on_progress(f"Only {len(made):,} of {questions:,} questions were made: {stop}")
    return Synthesized(made, corpus)


def _check(registry: ModelRegistry, questions: int, folder: Path, allowed: set[int]) -> None:
    if any(map(registry.is_embedded, _ROLES)):
        raise SetupError("Making questions from documents needs a model: name one with --model-id, or use --world")
    if questions < 1:
        raise SetupError("Ask for at least one question")
    if not allowed <= set(DIFFICULTIES):
        raise SetupError(f"The difficulty of a question from documents is from 1 to {DIFFICULTIES[-1]}")
    if not registry.settings.docs:
        raise SetupError("Name the documents with --docs")
    for path in registry.settings.docs:
        if not path.exists():
            raise SetupError(f"No such file or folder to search: {path}")
        if folder.resolve().is_relative_to(path.resolve()):
            raise SetupError(f"The questions in {folder} would become documents too: choose a folder outside {path}")
    registry.check(*_ROLES)


def _spending(usage: Usage) -> str:
    cost = f", for ${usage.cost_usd:,.2f}" if usage.cost_usd else ""
    return f"with {count(usage.model_calls, 'model call')} and {count(usage.tokens, 'token')}{cost}"


class _Synthesis:
    """Tries candidates in rounds and takes their outcomes in order, so that thread order changes nothing."""

    def __init__(
        self, registry: ModelRegistry, span: Span, links: Links, allowed: set[int], on_progress: Callable[[str], None]
    ) -> None:
        self._registry, self._span, self._links, self._allowed = registry, span, links, allowed
        self._on_progress = on_progress
        self.kept: dict[str, Question] = {}
        self.dropped: Counter[Reason] = Counter()
        self._since_last_kept: list[Flaw] = []

    def make(self, wanted: int, planned: Iterator[tuple[CollectionPassage, Plan]]) -> str:
        """Go on until there are enough questions. Return why it stopped sooner, or "" if it did not."""
        at_once = self._registry.settings.calls_at_once or _AT_ONCE
        while (missing := wanted - len(self.kept)) > 0:
            tried = len(self.kept) + self.dropped.total()
            size = min(math.ceil(missing * (tried + 1) / (len(self.kept) + 1)), max(2 * at_once, _AT_ONCE))
            jobs = [partial(self._try, self._span.child("candidate"), *each) for each in islice(planned, size)]
            if not jobs:
                return "every passage that could give one has been tried. Add documents, or allow a lower difficulty"
            outcomes = self._span.budget.in_parallel(jobs, at_once)
            for outcome in outcomes:
                self._take(outcome)
            dropped = self.dropped.total()
            self._on_progress(f"{min(len(self.kept), wanted):,} of {count(wanted, 'question')}, {dropped:,} dropped")
            if len(self.kept) < wanted and (stop := self._reason_to_stop(outcomes)):
                return stop
        return ""

    def _try(self, span: Span, passage: CollectionPassage, plan: Plan) -> _Outcome:
        writer, verifier, student = (Asker(self._registry, role, span) for role in _ROLES)
        try:
            draft = Writer(writer, self._links).write(passage, plan, self._allowed)
            hops = gold_path(draft, self._links)
            Reviewer(verifier, student, self._links).review(draft, hops)
        except (Flaw, BudgetExceededError) as error:
            return error
        except ModelError as error:
            return Flaw(Reason.MODEL_FAILED, str(error))
        kind = "chain" if len(hops) > 1 else "lookup"
        return Question(
            task_id=f"docs-{digest(draft.question)}",
            question=draft.question,
            answer=draft.answer,
            difficulty=draft.difficulty,
            kind=f"blurred {kind}" if draft.is_blurred else kind,
            evidence=hops,
        )

    def _take(self, outcome: _Outcome) -> None:
        if isinstance(outcome, Question):
            if self.kept.setdefault(plain_words(outcome.question), outcome) is outcome:
                self._since_last_kept.clear()
                return
            outcome = Flaw(Reason.DUPLICATE)
        if isinstance(outcome, Flaw):
            self.dropped[outcome.reason] += 1
            self._since_last_kept.append(outcome)

    def _reason_to_stop(self, outcomes: list[_Outcome]) -> str:
        if limit := next((outcome for outcome in outcomes if isinstance(outcome, BudgetExceededError)), None):
            return f"{limit}. Run it again with a higher limit to go on"
        flaws = self._since_last_kept
        last = flaws[-_MOST_FAILURES_IN_A_ROW:]
        if sum(flaw.reason is Reason.MODEL_FAILED for flaw in last) == _MOST_FAILURES_IN_A_ROW:
            return f"the model failed {len(last)} times in a row ({last[-1]}). Run it again, or with another model"
        if len(flaws) >= _MOST_DROPS_IN_A_ROW:
            [(reason, _)] = Counter(flaw.reason for flaw in flaws).most_common(1)
            advice = "Try a stronger model, other documents or a lower difficulty"
            if reason is Reason.KNOWN:
                advice = "Use documents that it does not know, or name the model to be trained in ODR_RESEARCHER_MODEL"
            return f"{len(flaws)} candidates in a row were dropped, most often because {reason}. {advice}"
        return ""
