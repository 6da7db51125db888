"""`odr doctor`: what is set up, what is not, and how to get it. Only `--try` calls a model."""

import argparse
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from open_deep_research.browser.chromium import find_browser
from open_deep_research.cli.output import say, say_json, settings_in
from open_deep_research.core.errors import ResearchError, SetupError, install_command
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import EMBEDDED, Role, Settings, load_settings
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
    "zim": (("libzim",), "Kiwix ZIM files"),
}


class _Finding(NamedTuple):
    """`missing` is something optional. A `problem` would stop a run."""

    name: str
    status: Literal["ok", "missing", "problem"]
    detail: str
    remedy: str = ""


def doctor(arguments: argparse.Namespace) -> int:
    settings = load_settings(**settings_in(arguments))
    models = _tried_models(settings) if arguments.try_models else _models(settings)
    findings = [*models, _search(settings), _sandbox(settings), *_folders(settings), *_extras(settings)]
    if arguments.json:
        say_json([finding._asdict() for finding in findings])
    else:
        for name, status, detail, remedy in findings:
            say(f"{status:<8} {name:<14} {detail}" + (f"\n{'':<24}→ {remedy}" if remedy else ""))
    has_failed_trial = any(finding.name == "model" and finding.status == "problem" for finding in findings)
    return 1 if arguments.try_models and has_failed_trial else 0


def _is_installed(extra: str) -> bool:
    try:
        return all(find_spec(module) for module in _EXTRAS[extra][0])
    except ModuleNotFoundError:
        return False


def _models(settings: Settings) -> Iterator[_Finding]:
    for model in dict.fromkeys(settings.model_for(role) for role in get_args(Role) if role != "vision"):
        provider = model.partition("/")[0] if "/" in model else ""
        variable = key_variable(provider).split()[0]
        if model == EMBEDDED and _is_installed("local"):
            yield _Finding("model", "ok", "the embedded one", "ODR_MODEL_ID names a model that can drive the agents")
        elif model == EMBEDDED:
            yield _Finding("model", "problem", "none is named", f"set ODR_MODEL_ID, or {install_command('local')}")
        elif model.startswith(TRANSFORMERS) and not _is_installed("local"):
            yield _Finding("model", "problem", f"{model} needs the local extra", install_command("local"))
        elif model.startswith(TRANSFORMERS):
            yield _Finding("model", "ok", f"{model}, in this process (not tried)")
        elif settings.api_base or provider.startswith("ollama"):
            yield _Finding("model", "ok", f"{model}, on your own server (not tried)")
        elif not provider:
            yield _Finding("model", "ok", f"{model} (its key was not looked for)", "write it as PROVIDER/NAME")
        elif settings.credentials.get(variable):
            yield _Finding("model", "ok", f"{model}, with {variable} (not tried)")
        else:
            yield _Finding("model", "problem", f"{model} has no key", f"set {variable} in the environment or in .env")


def _tried_models(settings: Settings) -> Iterator[_Finding]:
    from open_deep_research.models.trial import try_model

    roles = {settings.model_for(role): role for role in get_args(Role) if role != "vision"}
    for model, role in roles.items():
        try:
            trial = try_model(settings, role)
        except ResearchError as error:
            where = f" at {settings.api_base}" if settings.api_base else ""
            yield _Finding("model", "problem", redact(f"{model}{where} cannot be used: {error}"))
            continue
        yield _Finding("model", "ok", f"{model} is reachable, and answered in {trial.seconds:.1f} s")
        if model == EMBEDDED:
            continue
        if trial.calls_tools:
            yield _Finding("tool calls", "ok", f"{model} calls tools")
        else:
            remedy = "" if trial.is_guided else "use --guided on"
            yield _Finding("tool calls", "missing", f"{model} did not call the tool that it was offered", remedy)
        if trial.obeys_schema:
            mode = "runs will use guided steps" if trial.is_guided else "guided steps can be used"
            yield _Finding("schema", "ok", f"{model} obeys a schema, so {mode}")
        else:
            remedy = "guided steps need a server that enforces one, such as llama.cpp, Ollama or vLLM"
            yield _Finding("schema", "missing", f"{model} did not obey a schema", remedy)


def _search(settings: Settings) -> _Finding:
    try:
        names = [provider.name for provider in WebSearch(HttpClient(), settings.search, settings).providers]
    except SetupError as error:
        return _Finding("search", "problem", str(error))
    remedy = "a service with a key is more dependable: see docs/search.md" if names[0] == "ddgs" else ""
    return _Finding("search", "ok", f"{', then '.join(names)} (not tried)", remedy)


def _sandbox(settings: Settings) -> _Finding:
    try:
        name = open_sandbox(settings.sandbox, Path()).name
    except SetupError as error:
        return _Finding("sandbox", "problem", str(error))
    if name == "monty":
        remedy = f"on Linux, install bubblewrap ({why_unavailable('bubblewrap') or 'it works here'})"
        return _Finding("sandbox", "ok", "monty, whose Python has no pandas", remedy)
    return _Finding("sandbox", "ok", "none: the model's code runs unconfined" if name == "none" else name)


def _folders(settings: Settings) -> Iterator[_Finding]:
    places = {
        "runs": (settings.output_dir.expanduser().absolute(), "ODR_OUTPUT_DIR"),
        "cache": (settings.storage.cache, "ODR_HOME"),
        "library": (settings.storage.library, "ODR_HOME"),
    }
    for name, (folder, variable) in places.items():
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            yield _Finding(name, "ok", str(folder))
        else:
            yield _Finding(name, "problem", f"{folder} cannot be written", f"set {variable}")


def _extras(settings: Settings) -> Iterator[_Finding]:
    for extra, (_, purpose) in _EXTRAS.items():
        if not _is_installed(extra):
            yield _Finding(f"extra {extra}", "missing", purpose, install_command(extra))
        elif extra == "render" and not find_browser(settings.browser):
            yield _Finding("extra render", "missing", purpose, "install Chromium or Chrome, or set ODR_BROWSER")
        else:
            yield _Finding(f"extra {extra}", "ok", purpose)
