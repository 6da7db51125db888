"""`odr doctor`: what is set up, what is not, and how to get it. Only `--try` and `--live` call a service."""

import argparse
import os
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from open_deep_research.browser.chromium import find_browser
from open_deep_research.cli.doctor_finding import SET_CONTACT, Check, Finding
from open_deep_research.cli.doctor_models import model_checks
from open_deep_research.cli.doctor_web import web_checks
from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError, install_command
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import EMBEDDED, Role, Settings, load_settings
from open_deep_research.core.text import count
from open_deep_research.models.base import TRANSFORMERS
from open_deep_research.models.failures import key_variable
from open_deep_research.net.client import HttpClient
from open_deep_research.sandbox.choose import open_sandbox, why_unavailable
from open_deep_research.search.web import WebSearch

_EXTRAS = {
    "local": (
        ("torch", "transformers", "llguidance"),
        "models in this process, also for ranking, speech and vision",
    ),
    "ocr": (("rapidocr", "onnxruntime"), "scans and text in pictures"),
    "media": (("av",), "sound and video files"),
    "render": (("playwright",), "JavaScript rendering"),
    "server": (("fastapi", "fastapi_offline", "uvicorn"), "`odr serve`"),
    "mcp": (("mcp",), "`odr mcp` and --mcp-server"),
    "cluster": (("distributed",), "batches on a Dask cluster"),
    "tracing": (("opentelemetry.sdk", "opentelemetry.exporter.otlp"), "OpenTelemetry traces"),
    "train": (("trl", "peft", "accelerate"), "odr train pretrain, sft and grpo"),
    "zim": (("libzim",), "Kiwix ZIM files"),
}
_LIVE_SECONDS = 30


def doctor(arguments: argparse.Namespace) -> int:
    settings = load_settings(**settings_in(arguments))
    if arguments.live:
        seconds = arguments.timeout or _LIVE_SECONDS
        services = _side_by_side([*web_checks(settings, seconds), *model_checks(settings, seconds)])
    elif arguments.try_models:
        services = [
            *_side_by_side(model_checks(settings, arguments.timeout or settings.idle_seconds)),
            _search(settings),
        ]
    else:
        services = [*_models(settings), _search(settings)]
    findings = [*services, _contact(settings), _sandbox(settings), *_folders(settings), *_extras(settings)]
    _show(
        [Finding(name, status, redact(detail), redact(remedy)) for name, status, detail, remedy in findings],
        arguments.json,
    )
    problems = [finding.name for finding in findings if finding.status == "problem"]
    if arguments.live:
        tell(f"{count(len(problems), 'problem')} to mend." if problems else "Everything that was tried works.")
        return 1 if problems else 0
    return 1 if arguments.try_models and "model" in problems else 0


def _side_by_side(checks: list[Check]) -> list[Finding]:
    # Waiting through a budget lets Ctrl-C end the command at once.
    budget = Budget()
    results = budget.in_parallel([partial(budget.wait_for, check) for check in checks], len(checks))
    return [finding for findings in results for finding in findings]


def _show(findings: list[Finding], as_json: bool) -> None:
    if as_json:
        say_json([finding._asdict() for finding in findings])
        return
    for name, status, detail, remedy in findings:
        say(f"{status:<8} {name:<14} {detail}" + (f"\n{'':<24}→ {remedy}" if remedy else ""))


def _is_installed(extra: str) -> bool:
    try:
        return all(find_spec(module) for module in _EXTRAS[extra][0])
    except ModuleNotFoundError:
        return False


def _models(settings: Settings) -> Iterator[Finding]:
    for model in dict.fromkeys(settings.model_for(role) for role in get_args(Role) if role != "vision"):
        provider = model.partition("/")[0] if "/" in model else ""
        variable = key_variable(provider).split()[0]
        if model == EMBEDDED and _is_installed("local"):
            yield Finding("model", "ok", "the embedded one", "ODR_MODEL_ID names a model that can drive the agents")
        elif model == EMBEDDED:
            yield Finding("model", "problem", "none is named", f"set ODR_MODEL_ID, or {install_command('local')}")
        elif model.startswith(TRANSFORMERS) and not _is_installed("local"):
            yield Finding("model", "problem", f"{model} needs the local extra", install_command("local"))
        elif model.startswith(TRANSFORMERS):
            yield Finding("model", "ok", f"{model}, in this process (not tried)")
        elif settings.api_base or provider.startswith("ollama"):
            yield Finding("model", "ok", f"{model}, on your own server (not tried)")
        elif not provider:
            yield Finding("model", "ok", f"{model} (its key was not looked for)", "write it as PROVIDER/NAME")
        elif settings.credentials.get(variable):
            yield Finding("model", "ok", f"{model}, with {variable} (not tried)")
        else:
            yield Finding("model", "problem", f"{model} has no key", f"set {variable} in the environment or in .env")


def _contact(settings: Settings) -> Finding:
    if settings.contact.strip():
        return Finding("contact", "ok", f"sites are told to write to {settings.contact}")
    if not settings.uses_web:
        return Finding("contact", "ok", "none is needed while the web is off")
    return Finding("contact", "missing", "Wikipedia slows down or blocks clients that give none", SET_CONTACT)


def _search(settings: Settings) -> Finding:
    try:
        names = [provider.name for provider in WebSearch(HttpClient(), settings.search, settings).providers]
    except SetupError as error:
        return Finding("search", "problem", str(error))
    remedy = "a service with a key is more dependable: see docs/search.md" if names[0] == "ddgs" else ""
    return Finding("search", "ok", f"{', then '.join(names)} (not tried)", remedy)


def _sandbox(settings: Settings) -> Finding:
    try:
        name = open_sandbox(settings.sandbox, Path()).name
    except SetupError as error:
        return Finding("sandbox", "problem", str(error))
    if name == "monty":
        remedy = f"on Linux, install bubblewrap ({why_unavailable('bubblewrap') or 'it works here'})"
        return Finding("sandbox", "ok", "monty, whose Python has no pandas", remedy)
    return Finding("sandbox", "ok", "none: the model's code runs unconfined" if name == "none" else name)


def _folders(settings: Settings) -> Iterator[Finding]:
    places = {
        "runs": (settings.output_dir.expanduser().absolute(), "ODR_OUTPUT_DIR"),
        "cache": (settings.storage.cache, "ODR_HOME"),
        "library": (settings.storage.library, "ODR_HOME"),
    }
    for name, (folder, variable) in places.items():
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            yield Finding(name, "ok", str(folder))
        else:
            yield Finding(name, "problem", f"{folder} cannot be written", f"set {variable}")


def _extras(settings: Settings) -> Iterator[Finding]:
    for extra, (_, purpose) in _EXTRAS.items():
        if not _is_installed(extra):
            yield Finding(f"extra {extra}", "missing", purpose, install_command(extra))
        elif extra == "render" and not find_browser(settings.browser):
            yield Finding("extra render", "missing", purpose, "install Chromium or Chrome, or set ODR_BROWSER")
        else:
            yield Finding(f"extra {extra}", "ok", purpose)
