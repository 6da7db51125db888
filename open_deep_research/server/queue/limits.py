"""A run's settings under the plans that bind its author."""

import math

from open_deep_research.accounts.quotas import Terms, least
from open_deep_research.core.settings import Settings
from open_deep_research.core.tab import Spend
from open_deep_research.server.queue.job import RunCaps

_CAPS = ("max_cost", "max_tokens", "max_time")


def within(terms: Terms, settings: Settings) -> Settings:
    """Lower the caps and the researchers to the plans'."""
    if not terms.plans:
        return settings
    return settings.changed(
        researchers=least([terms.researchers, settings.researchers]),
        max_cost=least([terms.run_dollars, settings.max_cost]),
        max_tokens=least([terms.run_tokens, settings.max_tokens]),
    )


def caps_of(settings: Settings) -> RunCaps:
    return {name: getattr(settings, name) for name in _CAPS}


def still_allowed(settings: Settings, logged: Spend) -> Spend:
    """Return what a run's caps leave to it, since they count its earlier attempts too."""
    dollars, tokens = settings.max_cost or math.inf, settings.max_tokens or math.inf
    return Spend(max(0, dollars - logged.dollars), max(0, tokens - logged.tokens))


def allowing(settings: Settings, logged: Spend, granted: Spend) -> Settings:
    """Lower the caps of a run that got less than they allow, so that it still keeps enough for its answer."""
    wanted = still_allowed(settings, logged)
    if granted.dollars < wanted.dollars - 1e-6:
        settings = settings.changed(max_cost=logged.dollars + granted.dollars)
    if granted.tokens < wanted.tokens:
        settings = settings.changed(max_tokens=int(logged.tokens + granted.tokens))
    return settings
