"""Scholarly search: the indexes are asked side by side, and their records of one paper become one hit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SearchError
from open_deep_research.core.settings import Settings
from open_deep_research.net.client import HttpClient
from open_deep_research.net.deadline import Deadline
from open_deep_research.retrieval.terms import plain_words
from open_deep_research.search.base import Hit, Results
from open_deep_research.search.fusion import fuse
from open_deep_research.search.providers import SCHOLARLY, create_provider
from open_deep_research.search.providers.papers import ARXIV_DOI
from open_deep_research.search.service import ManagedProvider, one_line

_RETRY_SECONDS = 5.0
# The slowest index holds up the others' hits.
_LONGEST_WAIT = 15.0
# Shorter titles, such as "Editorial", are shared by unrelated papers.
_SHORTEST_UNIQUE_TITLE = 4


class ScholarSearch:
    """Asks the scholarly indexes among `names`, or all if there is none."""

    def __init__(self, client: HttpClient, names: Sequence[str] = (), settings: Settings | None = None) -> None:
        """Take keys, cache and contact from `settings`. Without them, use the environment's keys and no cache."""
        settings = settings or Settings(cache_hours=0)
        chosen = [name for name in SCHOLARLY if name in map(str.lower, names)] or SCHOLARLY
        self._services = [
            ManagedProvider(
                create_provider(name, client, settings.credentials, settings.contact),
                client.limits,
                settings,
                retry_seconds=_RETRY_SECONDS,
                has_fallback=True,
            )
            for name in chosen
        ]

    def search(self, query: str, year: int | None = None, budget: Budget | None = None) -> Results:
        """Return the merged results. Raises SearchError only when every index failed."""
        if not (query := one_line(query)):
            return Results((), "scholar", ("The query is empty.",))

        within = budget or Budget()

        def ask(service: ManagedProvider) -> Results | str:
            try:
                return Deadline(_LONGEST_WAIT).run(lambda: service.search(query, year, within))
            except TimeoutError:
                return "timed out"

        outcomes = within.in_parallel([partial(ask, service) for service in self._services], len(self._services))
        answers = [outcome for outcome in outcomes if isinstance(outcome, Results)]
        failures = "; ".join(
            f"{service.name}: {outcome}"
            for service, outcome in zip(self._services, outcomes, strict=True)
            if isinstance(outcome, str)
        )
        if not answers:
            raise SearchError(f"Scholarly search failed. {failures}.")
        notes = [f"No hits from {failures}."] if failures else []
        notes += dict.fromkeys(note for answer in answers for note in answer.notes)
        return Results(tuple(fuse(_with_known_dois([answer.hits for answer in answers]))), "scholar", tuple(notes))


def _with_known_dois(rankings: list[tuple[Hit, ...]]) -> list[list[Hit]]:
    """Give a preprint, or a record with no DOI, the DOI of the one paper that has its title."""
    dois: dict[str, set[str]] = {}
    for hit in (hit for ranking in rankings for hit in ranking if hit.doi):
        if len((title := plain_words(hit.title)).split()) >= _SHORTEST_UNIQUE_TITLE:
            dois.setdefault(title, set()).add(hit.doi)

    def identified(hit: Hit) -> Hit:
        known = dois.get(plain_words(hit.title), set())
        known = {doi for doi in known if not doi.startswith(ARXIV_DOI)} or known
        uncertain = not hit.doi or hit.doi.startswith(ARXIV_DOI)
        return replace(hit, doi=min(known)) if uncertain and len(known) == 1 else hit

    return [[identified(hit) for hit in ranking] for ranking in rankings]
