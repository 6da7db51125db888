"""A seeded run in which one model or web request in five fails."""

import random
import threading
import time
from dataclasses import dataclass

import open_deep_research as odr
from tests.support.model_server import ModelServer, Said, error
from tests.support.scenes import script_survey
from tests.support.site import Response, Site

_MODEL_TROUBLE = [
    error(429, "Slow down", retry_after="0.05"),
    error(500, "Oops"),
    error(529, "Overloaded"),
    error(400, "Bad request"),
    Response(None),
    Response("<html>Gateway</html>"),
    Said(None),
]
_WEB_TROUBLE = [
    Response("", 500),
    Response("", 404),
    Response("", 429),
    Response(None),
    Response(b""),
    Response(b"%PDF-1"),
]


@dataclass
class Outcome:
    result: odr.Result
    right: bool
    faults: list
    seconds: float


def run_in_storm(seed, output_dir, max_time=60):
    chance, lock = random.Random(seed), threading.Lock()
    max_tokens = chance.choice([8_000, 30_000, 200_000])

    def sometimes(troubles):
        with lock:
            return chance.choice(troubles) if chance.random() < 0.2 else None

    with ModelServer() as server, Site() as site:
        truth = script_survey(server, site)
        server.before = lambda prompt: sometimes(_MODEL_TROUBLE)
        for path, body in list(site.pages.items()):
            site.add(path, lambda request, body=body: sometimes(_WEB_TROUBLE) or body)
        settings = server.settings(chance.choice(["openai", "anthropic"]), max_tokens=max_tokens, max_time=max_time)
        started = time.monotonic()
        result = odr.ask("How tall are the towers together?", output_dir=output_dir, **settings)
        seconds = time.monotonic() - started
    checks = {
        "passed its cap": server.input_tokens + server.output_tokens > max_tokens,
        "miscounted": result.usage.tokens != server.input_tokens + server.output_tokens,
        "wrong without a warning": result.answer not in (truth, "") and not result.warnings,
        "an answer against its status": bool(result.answer) != (result.status in ("answered", "partial")),
        "failed without a reason": result.status == "failed" and not result.error,
    }
    return Outcome(result, result.answer == truth, [fault for fault, found in checks.items() if found], seconds)
