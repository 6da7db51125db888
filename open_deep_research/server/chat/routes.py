"""The agent as a chat model. The model's name chooses the effort."""

import secrets
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from open_deep_research.accounts.principal import DEFAULT_GROUP, Principal, Right
from open_deep_research.core.events import RunKind
from open_deep_research.core.settings import Effort, Settings
from open_deep_research.core.text import clip
from open_deep_research.server.chat.chores import reply_to_chore
from open_deep_research.server.chat.envelope import KEEP_ALIVE, Envelope
from open_deep_research.server.chat.protocol import AssistantMessage, ChatRequest, Completion, ListedModel, ModelList
from open_deep_research.server.chat.question import question_in
from open_deep_research.server.chat.replies import Reply, reply_with
from open_deep_research.server.chat.watched_run import WatchedRun
from open_deep_research.server.request_policy import RequestPolicy
from open_deep_research.server.research_routes import EventStream
from open_deep_research.server.rights import Caller, needs
from open_deep_research.server.service import Served, Service
from open_deep_research.server.shapes import ChatErrorBody, RedactedResponse, ResearchRequest

_REPORT = "odr-report"
_PROBLEM: dict[str, Any] = {"description": "Refused or failed", "model": ChatErrorBody}
_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {"schema": {"type": "object"}}}}}
router = APIRouter(prefix="/v1", tags=["Chat"], responses={"4XX": _PROBLEM}, dependencies=[needs(Right.ASK)])


@router.get("/models")
def list_chat_models(service: Served, caller: Caller) -> ModelList:
    """List a model for each effort that the server's own model can work at, and one for reports."""
    return ModelList(data=[ListedModel(id=name) for name in _efforts(service.policy_for(caller))])


@router.get("/models/{model}")
def get_chat_model(model: str, service: Served, caller: Caller) -> ListedModel:
    """Return one of the listed models."""
    _effort_of(model, service.policy_for(caller))
    return ListedModel(id=model)


@router.post("/chat/completions", response_model=Completion, responses=_STREAM)
async def complete_chat(request: ChatRequest, connection: Request, service: Served, caller: Caller) -> Response:
    """Research the last message, with the earlier ones as its context. Hanging up stops the run."""
    policy = await run_in_threadpool(service.policy_for, caller)
    effort = await run_in_threadpool(_effort_of, request.model, policy)
    if (text := await run_in_threadpool(reply_to_chore, request)) is not None:
        envelope, reply = Envelope(request, secrets.token_hex(12)), Reply(AssistantMessage(content=text))
        if request.stream:
            return EventStream([envelope.opening(), *envelope.ending(reply)])
        return RedactedResponse(envelope.whole(reply).model_dump())

    run = WatchedRun(service, caller)
    await run.start(*await run_in_threadpool(_research_for, request, effort, service, caller), connection)
    envelope, headers = Envelope(request, run.run_id), {"X-Run-Id": run.run_id}

    async def final_reply() -> Reply:
        # A person may be in several groups. A single user's links stay as plain as they were.
        group = f"?group={caller.group_id}" if caller.user_id or caller.group_id != DEFAULT_GROUP else ""
        return await run_in_threadpool(reply_with, run.result(), request, f"{connection.base_url}{group}")

    async def chunks() -> AsyncIterator[bytes]:
        yield envelope.opening()
        async for line in run.progress():
            yield envelope.progress(line) if line else KEEP_ALIVE
        try:
            yield b"".join(envelope.ending(await final_reply()))
        except HTTPException as error:
            yield envelope.failure(error.status_code, error.detail)

    if request.stream:
        return EventStream(chunks(), headers=headers | {"X-Accel-Buffering": "no"})
    async for _ in run.progress():
        pass
    return RedactedResponse(envelope.whole(await final_reply()).model_dump(), headers=headers)


def _efforts(policy: RequestPolicy) -> dict[str, Effort]:
    efforts = policy.choice(policy.models[0]).efforts
    # Named outright, or a report would take over the effort of the answer before it.
    usual = policy.usual_effort(policy.models[0])
    return {f"odr-{effort}": effort for effort in efforts} | {_REPORT: usual}


def _effort_of(model: str, policy: RequestPolicy) -> Effort:
    efforts = _efforts(policy)
    if model not in efforts:
        raise HTTPException(404, f"This server has no model {clip(model, 80)!r}: choose among {', '.join(efforts)}")
    return efforts[model]


def _research_for(
    request: ChatRequest, effort: Effort, service: Service, caller: Principal
) -> tuple[RunKind, str, Settings]:
    question, policy = question_in(request.messages, service, caller), service.policy_for(caller)
    asked = ResearchRequest(
        question=question.text,
        report=request.model == _REPORT,
        effort=effort,
        model=policy.models[0],
        schema=request.answer_schema,
        **request.model_dump(include={"max_cost", "max_time"}),
    )
    settings = policy.settings_for(asked, question.files, question.earlier)
    return "report" if asked.report else "ask", question.text, settings.changed(conversation=question.conversation)
