"""A task's line in the results, from its run's result and log."""

import json
import time
from collections.abc import Iterator
from typing import Any

from open_deep_research.core import events
from open_deep_research.core.errors import SetupError
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Result, Usage
from open_deep_research.core.text import cut_middle
from open_deep_research.evals.results import FORMAT_VERSION, Row
from open_deep_research.evals.task import Task
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events

_LONGEST_STEP = 2000


def cost_of(folder: RunFolder) -> float | None:
    """Return what the calls in a run's log are known to have cost. None if there is no log to go on from."""
    try:
        folder.started()
        calls = (event for event in read_events(folder.events) if isinstance(event, events.ModelCalled))
        return sum(call.usage.cost_usd or 0 for call in calls)
    except (SetupError, OSError):
        return None


def row_of(task: Task, model: str, result: Result, folder: RunFolder | None) -> Row:
    """Make a task's unscored row. Time and cost cover all the run's attempts, and not the pauses between them."""
    usage, steps, times = Usage(), list[dict[str, Any]](), list[float]()
    seconds, misread = 0.0, False
    outcomes: dict[str, Outcome] = {}
    for event in read_events(folder.events) if folder else ():
        if times and not isinstance(event, events.RunResumed):
            seconds += event.time - times[-1]
        times.append(event.time)
        if isinstance(event, events.ModelCalled):
            usage += event.usage
            steps += _steps(event)
        elif isinstance(event, events.SpanEnded) and event.outcome:
            outcomes[event.span] = event.outcome
        misread = misread or (isinstance(event, events.CodeEnded) and "SyntaxError" in (event.error or ""))
    times = times or [time.time()]
    if outcomes:
        is_out_of_steps = any(outcome.stop and outcome.stop.kind == "step" for outcome in outcomes.values())
    else:
        # A log of the first release has no outcomes, only this wording.
        is_out_of_steps = any("step limit" in warning for warning in result.warnings)
    return {
        "format_version": FORMAT_VERSION,
        "task_id": task.task_id,
        "task": task.level,
        "question": task.question,
        "augmented_question": task.question,
        "prediction": result.answer or None,
        "true_answer": task.true_answer,
        "other_answers": list(task.other_answers),
        "is_correct": None,
        "status": result.status,
        "stopped_by": result.stopped_by,
        "agent_name": model,
        "agent_error": result.error,
        "parsing_error": misread,
        "iteration_limit_exceeded": is_out_of_steps,
        "run_id": folder.id if folder else "",
        "start_time": _clock(times[0]),
        "end_time": _clock(times[-1]),
        "seconds": round(seconds, 3),
        "token_counts": {"input": usage.input_tokens, "output": usage.output_tokens},
        "cost_usd": usage.cost_usd if usage.model_calls else 0.0,
        "judge_cost_usd": None,
        "leak_flags": [],
        "warnings": result.warnings,
        "explanation": result.explanation,
        "citations": [citation.model_dump() for citation in result.citations],
        "intermediate_steps": steps,
    } | (result.model_dump(include={"data", "fields"}) if result.fields else {})


def _steps(call: events.ModelCalled) -> Iterator[dict[str, Any]]:
    """Return what an agent had just been told, and its reply."""
    calls = call.reply.get("tool_calls", ())
    said = [call.reply.get("text", ""), *(f"{each['name']}({json.dumps(each['arguments'])})" for each in calls)]
    told = [(message["role"], str(message.get("content") or "")) for message in call.messages[-1:]]
    for role, text in [*told, ("assistant", "\n".join(filter(None, said)))]:
        yield {"agent": call.span, "role": role, "content": cut_middle(text, _LONGEST_STEP)}


def _clock(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
