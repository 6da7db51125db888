"""Reads a run's sources again, and finds the claims whose evidence has changed or gone."""

from collections.abc import Mapping
from functools import partial
from itertools import zip_longest
from typing import Any, Literal

from pydantic import BaseModel

from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.browser.reading import best_passages
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.citations.statements import statements
from open_deep_research.core.errors import DocumentError, FetchError, SetupError
from open_deep_research.core.evidence import DESCRIPTION_TITLE, Source, without_links
from open_deep_research.core.result import Citation
from open_deep_research.core.settings import Settings
from open_deep_research.retrieval.hops import coverage
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span

_AT_ONCE = 6


class Recheck(BaseModel):
    """The present state of one citation. `unreachable` means that it is unknown, as when a server is down."""

    status: Literal["unchanged", "changed", "gone", "unreachable"]
    url: str
    quote: str
    now: str = ""
    """What the source says in its place, or why it could not be read."""
    citation: int = 0
    claims: list[str] = []


def recheck_run(folder: RunFolder, present: Settings, **options: Any) -> list[Recheck]:
    """Compare each of a run's citations of a page or file with its source today. No model is called.

    Raises:
        SetupError: The run has no result.
    """
    result = folder.load_result()
    if result is None:
        raise SetupError(f"Run {folder.id} has no result yet")
    text = result.report.body if result.report else result.explanation
    found, sentences = [], list(statements(text, is_numbered=True))
    read_whole = {each.source_id: folder.load_source(each.source_id) for each in result.citations if each.read_whole}
    settings = Settings.from_stored(folder.settings(), present, **options)
    checked = recheck_citations(result.citations, settings, read_whole)
    for number, each in enumerate(checked, 1):
        if each:
            # A claim that cites a computation rests on its inputs too.
            markers = {str(n) for n, other in enumerate(result.citations, 1) if n == number or number in other.inputs}
            claims = [claim.text for claim in result.claims if number in claim.citations]
            claims = claims or [s.words for s in sentences if markers.intersection(s.labels)] or [result.answer]
            found.append(each.model_copy(update={"citation": number, "claims": claims}))
    return found


def recheck_citations(
    citations: list[Citation], settings: Settings, read_whole: Mapping[str, Source] | None = None
) -> list[Recheck | None]:
    """Compare citations with their sources. A tool's result, a picture's description or an archived copy gives None.

    `read_whole` has the stored copies, by id, of the sources that code worked on. Any change in those counts.
    """
    fresh = settings.changed(
        cache_hours=0, web=True, rerank=False, docs=[path for path in settings.docs if path.exists()]
    )
    # An archived copy says nothing of what a blocked page holds today.
    opener, span = Opener(fresh, WorkFolder(None), fetcher=Fetcher(fresh, archive_if_blocked=False)), Span()

    def load(url: str) -> Source | FetchError | DocumentError:
        try:
            return opener.open(span, url)
        except (FetchError, DocumentError) as error:
            return error

    urls = list(dict.fromkeys(citation.url for citation in citations if _is_live(citation)))
    loaded = dict(zip(urls, span.budget.in_parallel([partial(load, url) for url in urls], _AT_ONCE), strict=True))
    stored = read_whole or {}
    return [
        _compare(each, loaded[each.url], stored.get(each.source_id) if each.read_whole else None)
        if _is_live(each)
        else None
        for each in citations
    ]


def _is_live(citation: Citation) -> bool:
    addressable = is_web(citation.url) or citation.url.startswith("file:")
    return addressable and not citation.archived_at and not citation.title.startswith(DESCRIPTION_TITLE)


def _compare(citation: Citation, source: Source | FetchError | DocumentError, whole: Source | None) -> Recheck:
    outcome = partial(Recheck, url=citation.url, quote=citation.quote)
    if whole and isinstance(source, DocumentError):
        return outcome(status="unreachable", now=str(source))
    if not isinstance(source, Source):
        is_gone = getattr(source, "status", None) in (404, 410) or not is_web(citation.url)
        return outcome(status="gone" if is_gone else "unreachable", now=str(source))
    if source.archived_at:
        return outcome(status="gone", now=f"Only an archived copy is left: {source.url}")
    if whole and _bare(whole.text) != _bare(source.text):
        then, now = _first_difference(whole.text, source.text)
        return outcome(status="changed", quote=then, now=now)
    if _bare(citation.quote) in _bare(source.text):
        return outcome(status="unchanged")
    similar = [best_quote(passage, citation.quote) for passage in best_passages(source, citation.quote, 1)]
    if similar and coverage(citation.quote, similar) >= 0.5:
        return outcome(status="changed", now=similar[0].text)
    return outcome(status="gone", now="The source no longer has this passage.")


def _first_difference(then: str, now: str) -> tuple[str, str]:
    lines = ([line for line in map(_bare, text.splitlines()) if line] for text in (then, now))
    pairs = zip_longest(*lines, fillvalue="(The source ends here.)")
    return next(((old, new) for old, new in pairs if old != new), (then, now))


def _bare(text: str) -> str:
    return " ".join(without_links(text).split())
