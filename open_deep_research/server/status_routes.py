"""The server itself: what it offers, whether it is up, and what it has done."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from open_deep_research import __version__
from open_deep_research.core.result import Status
from open_deep_research.exports.files import FORMATS
from open_deep_research.server.jobs import ACTIVE
from open_deep_research.server.request_policy import CAPS
from open_deep_research.server.service import Served, Service
from open_deep_research.server.shapes import Config, Health
from open_deep_research.server.uploads import LARGEST_UPLOAD

router = APIRouter(tags=["Server"])


@router.get("/api/config")
def get_config(service: Served) -> Config:
    """Return what a request may choose."""
    settings, models = service.settings, list(map(service.policy.choice, service.policy.models))
    wanted = settings.effort or "standard"
    return Config(
        version=__version__,
        model=models[0].id,
        models=models,
        effort=wanted if wanted in models[0].efforts else "quick",
        limits=settings.model_dump(include=set(CAPS)),
        web=settings.uses_web,
        documents=bool(settings.docs),
        concurrency=service.jobs.concurrency,
        formats=list(FORMATS),
        max_upload_bytes=LARGEST_UPLOAD,
    )


@router.get("/api/health")
async def get_health() -> Health:
    return Health(version=__version__)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: Served) -> Response:
    """Return Prometheus metrics of the runs that this process has executed."""
    return Response(generate_latest(_Metrics(service)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Metrics:
    service: Service

    def collect(self) -> Iterator[Metric]:
        jobs = self.service.jobs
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
        yield GaugeMetricFamily("odr_listeners", "Open event streams.", self.service.feeds.listeners)
        if usage.cost_usd is not None:
            yield CounterMetricFamily("odr_cost_dollars", "Given while every call's price is known.", usage.cost_usd)
