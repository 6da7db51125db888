"""Recovers agents' outcomes from model replies, for logs with `agent_version` 1, which do not record them."""

import json
from collections.abc import Sequence

from open_deep_research.core.events import Event, ModelCalled, SpanStarted
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Result
from open_deep_research.verification.challenge import ruling_in


def recovered_outcomes(events: Sequence[Event]) -> dict[str, Outcome]:
    """Return each span's last reply that called no tool but `final_answer`, as its report."""
    outcomes = {}
    for event in events:
        if isinstance(event, ModelCalled):
            text, calls = event.reply.get("text") or "", event.reply.get("tool_calls") or []
            if all(call["name"] == "final_answer" for call in calls):
                answers = [_answer_in(call["arguments"]) for call in calls]
                outcomes[event.span] = Outcome(report="\n\n".join([*answers, text]).strip())
    return outcomes


def with_challenges(result: Result, events: Sequence[Event]) -> Result:
    """Return the result with `challenge` set on its claims. Old logs link the two only by the task's text."""
    result, outcomes = result.model_copy(deep=True), recovered_outcomes(events)
    for event in events:
        if isinstance(event, SpanStarted) and event.span.startswith("audit-") and event.span in outcomes:
            named = [claim for claim in result.claims if claim.text in event.task]
            if named and (ruling := ruling_in(outcomes[event.span], is_legacy=True)[0]):
                max(named, key=lambda claim: len(claim.text)).challenge = ruling
    return result


def _answer_in(arguments: str) -> str:
    try:
        given = json.loads(arguments)
    except ValueError:
        return arguments
    return "\n".join(map(str, given.values())) if isinstance(given, dict) else str(given)
