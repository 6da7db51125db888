"""The checks of `odr doctor --live` that ask Wikipedia, the search providers and the archive."""

import html
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from open_deep_research.browser.archive_service import ArchiveBusyError, ArchiveClient
from open_deep_research.browser.archive_wayback import Wayback
from open_deep_research.cli.doctor_finding import SET_CONTACT, Check, Finding
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BudgetExceededError, ResearchError, SearchError, SetupError
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip, count
from open_deep_research.net.client import HttpClient, HttpLimits, Response
from open_deep_research.runs.span import Span
from open_deep_research.search.base import BadKeyError, ProviderTraits, QuotaError, RateLimitError
from open_deep_research.search.providers import configured_names, create_provider
from open_deep_research.search.service import one_line

# Every search service knows the word, and every archive the page.
_QUERY, _PAGE = "water", "https://example.com/"
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_MOST_QUOTED = 300


class _QuotingClient(HttpClient):
    """Keeps the last reply, since a provider's error sums it up and leaves the service's own words out."""

    last: Response | None = None

    def call(self, method: str, url: str, **request: Any) -> Response:
        self.last = None
        self.last = super().call(method, url, **request)
        return self.last

    def last_words(self) -> str:
        if self.last is None:
            return ""
        text = html.unescape(_MARKUP.sub(" ", self.last.body.decode(errors="replace")))
        # A service may quote the key, which must be hidden before the text is cut.
        return clip(one_line(redact(text)), _MOST_QUOTED)


_Ask = Callable[[Settings, HttpClient, Budget], str]


def web_checks(settings: Settings, seconds: float) -> list[Check]:
    """List a check for Wikipedia, for each other search provider and for the archive. None uses a cache or retries."""
    if not settings.uses_web:
        return [lambda: [Finding("search", "ok", "the web is off, so no site was tried")]]
    names = dict.fromkeys(settings.search or configured_names(settings.credentials))
    asks: list[tuple[str, str, _Ask]] = [
        ("wikipedia", "Wikipedia", partial(_search, "wikipedia")),
        *(("search", name, partial(_search, name)) for name in names if name.lower() != "wikipedia"),
        ("archive", "the Wayback Machine", _look_up),
    ]
    return [partial(_check, settings, seconds, *each) for each in asks]


def _check(settings: Settings, seconds: float, kind: str, service: str, ask: _Ask) -> list[Finding]:
    client = _QuotingClient(contact=settings.contact, limits=HttpLimits(timeout=seconds, retries=0))
    budget = Budget(Limits(seconds=seconds))
    try:
        outcome = budget.wait_for(partial(ask, settings, client, budget))
    except Exception as error:  # A plug-in may raise anything, and must not hide the other findings.
        if isinstance(error, BudgetExceededError) or budget.elapsed >= seconds:
            remedy = "check your connection and proxy, or give a longer --timeout"
            return [Finding(kind, "problem", f"{service} did not answer in {seconds:g} s", remedy)]
        cause = str(error) if isinstance(error, ResearchError) else f"{type(error).__name__}: {error}"
        quote = f". It said: {words}" if (words := client.last_words()) else ""
        remedy = _remedy(settings, kind, service, error, client.last)
        return [Finding(kind, "problem", f"{service} cannot be used: {one_line(cause)}{quote}", remedy)]
    return [Finding(kind, "ok", f"{service} {outcome} in {budget.elapsed:.1f} s")]


def _search(name: str, settings: Settings, client: HttpClient, budget: Budget) -> str:
    provider = create_provider(name, client, settings.credentials, settings.contact)
    options = {"budget": budget} if getattr(provider, "traits", ProviderTraits()).takes_budget else {}
    if not (hits := list(provider.search(_QUERY, None, **options))):
        raise SearchError(f"it found nothing for {_QUERY!r}, so it is probably blocked or down")
    return f"gave {count(len(hits), 'hit')}"


def _look_up(settings: Settings, client: HttpClient, budget: Budget) -> str:
    caller = ArchiveClient(client, Span(), budget, may_wait=False)
    version = Wayback(settings.credentials).find(caller, _PAGE, datetime.now(UTC))
    return f"found its copy of {_PAGE} from {version.time[:10]}"


def _remedy(settings: Settings, kind: str, service: str, error: Exception, reply: Response | None) -> str:
    is_refused = reply is not None and reply.status in (403, 429)
    if kind == "wikipedia" and is_refused and not settings.contact.strip():
        return SET_CONTACT
    if kind == "wikipedia" and is_refused:
        return "check that ODR_CONTACT is a real address; then wait, or leave a shared network or VPN"
    if isinstance(error, ArchiveBusyError):
        return "try again in a few minutes"
    if kind != "search":
        variable = "WIKIPEDIA_BASE_URL" if kind == "wikipedia" else "WAYBACK_BASE_URL"
        return f"check {variable if settings.credentials.get(variable) else 'your connection'}, or try again later"
    if isinstance(error, SetupError):
        return "mend that setting: docs/search.md lists the providers and their keys"
    if isinstance(error, BadKeyError):
        remedy = "mend its key or address"
    elif isinstance(error, QuotaError):
        remedy = "add credit to the account"
    elif isinstance(error, RateLimitError):
        remedy = f"try again in a minute, and set {service.upper()}_REQUESTS_PER_MINUTE to your plan's limit"
    else:
        remedy = "check your connection and the service's address"
    return f"{remedy}, or choose other providers with --search (see docs/search.md)"
