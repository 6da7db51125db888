"""The server itself: what it offers, whether it is up, and what it has done."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from open_deep_research import __version__
from open_deep_research.accounts.principal import DEFAULT_GROUP, Right
from open_deep_research.core.result import Status
from open_deep_research.exports.files import FORMATS
from open_deep_research.server.jobs import ACTIVE, GroupJobs
from open_deep_research.server.queue.job_queue import JobQueue
from open_deep_research.server.request_policy import CAPS
from open_deep_research.server.rights import PUBLIC, Caller, needs
from open_deep_research.server.service import Organisation, Served
from open_deep_research.server.shapes import Config, Health
from open_deep_research.server.uploads import LARGEST_UPLOAD

router = APIRouter(tags=["Server"])


@router.get("/api/config", dependencies=[needs(Right.ASK)])
def get_config(service: Served, caller: Caller) -> Config:
    """Return what a request may choose."""
    policy = service.policy_for(caller)
    settings, models = policy.settings, list(map(policy.choice, policy.models))
    return Config(
        version=__version__,
        model=models[0].id,
        models=models,
        effort=policy.usual_effort(models[0].id),
        limits=settings.model_dump(include=set(CAPS)),
        web=settings.uses_web,
        documents=bool(settings.docs),
        concurrency=service.jobs.concurrency,
        formats=list(FORMATS),
        max_upload_bytes=LARGEST_UPLOAD,
    )


@router.get("/api/health", dependencies=[PUBLIC])
async def get_health() -> Health:
    return Health(version=__version__)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[needs(Right.MANAGE)])
def get_metrics(service: Served, services: Organisation, caller: Caller) -> Response:
    """Return Prometheus metrics of the group's runs in this process. The default group's cover the whole server."""
    if caller.group_id == DEFAULT_GROUP:
        metrics = _Metrics(services.jobs, services.listeners)
    else:
        metrics = _Metrics(service.jobs, service.feeds.listeners)
    return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Metrics:
    jobs: JobQueue | GroupJobs
    listeners: int

    def collect(self) -> Iterator[Metric]:
        jobs = self.jobs
        counts, usage = jobs.counts(), jobs.usage
        active = GaugeMetricFamily("odr_runs", "Runs that have not ended.", labels=["state"])
        for state in ACTIVE:
            active.add_metric([state], counts[state])
        ended = CounterMetricFamily("odr_runs_ended", "Runs that have ended.", labels=["state"])
        for state in (*get_args(Status), "interrupted"):
            ended.add_metric([state], jobs.ended[state])
        tokens = CounterMetricFamily("odr_tokens", "Tokens that models read and wrote.", labels=["kind"])
        tokens.add_metric(["input"], usage.input_tokens)
        tokens.add_metric(["output"], usage.output_tokens)
        yield from (active, ended, tokens)
        yield CounterMetricFamily("odr_model_calls", "Replies from models.", usage.model_calls)
        yield GaugeMetricFamily("odr_listeners", "Open event streams.", self.listeners)
        if usage.cost_usd is not None:
            yield CounterMetricFamily("odr_cost_dollars", "Given while every call's price is known.", usage.cost_usd)
