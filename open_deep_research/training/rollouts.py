"""Runs the real agent on a training question and scores the run. Outside trainers take an agent in this way."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from open_deep_research.core.budget import Budget
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import Event, Failed, ModelCalled, PassagesShown, SpanEnded
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Result
from open_deep_research.core.settings import EMBEDDED, Profile, Role, Settings, load_settings
from open_deep_research.evals.attempt import Job, attempt, folder_of
from open_deep_research.research.ask import registry_for
from open_deep_research.runs.log import read_events
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.episode import offline
from open_deep_research.training.questions import Question
from open_deep_research.training.reward import CUT_SHORT, Reward, reward_for


@dataclass(frozen=True)
class ScoredRun:
    """What `odr train rollout` prints.

    Attributes:
        task_id: The question's id.
        reward: From 0 to 1, or None if the run was cut short or failed and should be left out.
        reason: `right`, `badly cited`, `wrong`, `repaired`, `cut short` or `failed`.
        answer: The agent's answer.
        run_id: The run, which `odr runs show` opens.
        error: Why it failed, if it did.
    """

    task_id: str
    reward: float | None
    reason: str
    answer: str
    run_id: str
    error: str | None = None


def rollout(
    data: str | Path,
    task: str | Question,
    *,
    api_key: str | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> ScoredRun:
    """Run the agent on one question of a data folder, with nothing but that folder's corpus, and return its reward.

    Args:
        data: A folder that `odr train synthesize` wrote.
        task: A question, or its `task_id`.
        api_key: The key for `api_base`, in place of the environment's keys.
        settings: Settings to use in place of the environment's.
        **options: Any fields of `Settings`, such as `model_id`, `api_base` and `profile`. With a `model_id`, a role
            has another model only if that is named here too.

    Raises:
        SetupError: The folder has no such question, or no model is named.
    """
    folder, chosen = DataFolder(Path(data).expanduser()), with_named_models(settings, options)
    if api_key is not None:
        chosen = _with_key(chosen, api_key)
    question = task if isinstance(task, Question) else _find(folder, task)
    return run_and_score(question, settings_for_rollouts(chosen, folder), Budget())


def with_named_models(settings: Settings | None, options: dict[str, Any]) -> Settings:
    """Load the settings. A role's model from the environment would do the work for which `model_id` is rewarded."""
    roles = [f"{role}_model" for role in get_args(Role)] if options.get("model_id") else []
    return load_settings(settings, **options).model_copy(update={name: options.get(name) for name in roles})


def _with_key(settings: Settings, key: str) -> Settings:
    from open_deep_research.models.catalog import route
    from open_deep_research.models.failures import key_variable

    if not settings.api_base:
        raise SetupError("api_key is the key of a server: give its address as api_base")
    variable = key_variable(route(settings.model_for("manager"), settings.api_base)[1])
    # Without a key, LiteLLM would send the environment's.
    return settings.changed(credentials=Credentials({variable: key.strip() or "unused"}))


def settings_for_rollouts(settings: Settings, data: DataFolder) -> Settings:
    """Return offline settings in the profile that is chosen, else in the model's own, else in `compact`."""
    if settings.model_for("researcher") == EMBEDDED:
        raise SetupError("Name the model that is to answer with --model-id, and its server with --api-base")
    checked = registry_for(settings.changed(effort="standard"), None).settings
    profile: Profile = checked.profile or ("guided" if settings.guided == "on" else "compact")
    return offline(settings, data.corpus, profile)


def run_and_score(
    question: Question,
    settings: Settings,
    within: Budget,
    run_id: str = "",
    on_run: Callable[[str], None] = lambda _: None,
) -> ScoredRun:
    """Run the agent, or resume the run with this id. `on_run` is told the id of a new one."""
    result = attempt(Job(question.question, (), settings, run_id), within, on_run, lambda event: None)
    events = list(read_events(folder_of(settings, result.run_id).events))
    if result.status == "failed" and result.stopped_by != "limit" and not _stopped_by_its_replies(result, events):
        return ScoredRun(question.task_id, None, "failed", "", result.run_id, result.error)
    reward = _reward_of(question, result, events, settings)
    return ScoredRun(question.task_id, reward.value, reward.reason, result.answer, result.run_id)


def _find(data: DataFolder, task_id: str) -> Question:
    for question in data.load_questions():
        if question.task_id == task_id:
            return question
    raise SetupError(f"{data.questions} has no question with the task_id {task_id!r}")


def _stopped_by_its_replies(result: Result, events: list[Event]) -> bool:
    """Return whether the run failed although every call was answered. To leave that out would let silence go free."""
    calls = {each.key: each for each in events if isinstance(each, ModelCalled | Failed)}.values()
    failures = [each for each in calls if isinstance(each, Failed) and each.kind == "model"]
    return result.stopped_by == "failure" and bool(calls) and not failures


def _reward_of(question: Question, result: Result, events: list[Event], settings: Settings) -> Reward:
    folder = folder_of(settings, result.run_id)
    # A resume ends a span again.
    ends = {each.span: each for each in events if isinstance(each, SpanEnded)}.values()
    outcomes = [each.outcome for each in ends if each.outcome]
    replies = [each.reply for each in events if isinstance(each, ModelCalled)]
    if any(reply.get("cut_off") for reply in replies):
        return CUT_SHORT
    if _stopped_by_its_replies(result, events):
        return reward_for(question, result.answer, [], repairs=1)
    if result.stopped_by or any(outcome.stop for outcome in outcomes):
        return CUT_SHORT
    # A compact model cites by number, and its environment never picks a passage for it.
    written = str([outcome.report for outcome in outcomes] if settings.is_compact else replies)
    shown = {label: at for each in events if isinstance(each, PassagesShown) for label, at in each.labels.items()}
    cited = [
        Passage(folder.load_source(source_id), start, end)
        for label, (source_id, start, end) in shown.items()
        if label in written
        and any(
            each.source_id == source_id and start <= each.start < end and not each.attributed
            for each in result.citations
        )
    ]
    return reward_for(question, result.answer, cited, sum(each.repairs for each in ends))
