"""`odr doctor`: what is set up, what is not, and how to get it. It reaches no service and calls no model."""

import argparse
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from open_deep_research.browser.chromium import find_browser
from open_deep_research.cli.output import say, say_json
from open_deep_research.core.errors import SetupError, install_command
from open_deep_research.core.home import cache_folder, library_folder
from open_deep_research.core.settings import EMBEDDED, Role, Settings, load_settings
from open_deep_research.models.failures import key_variable
from open_deep_research.net.client import HttpClient
from open_deep_research.sandbox.choose import open_sandbox, why_unavailable
from open_deep_research.search.web import WebSearch

_EXTRAS = {
    "local": (("torch", "transformers"), "the embedded model, reranking, embeddings, local speech and vision"),
    "ocr": (("rapidocr", "onnxruntime"), "scans and text in pictures"),
    "media": (("av",), "sound and video files"),
    "render": (("playwright",), "pages drawn by script"),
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
    settings = load_settings()
    findings = [*_models(settings), _search(settings), _sandbox(settings), *_folders(settings), *_extras(settings)]
    if arguments.json:
        say_json([finding._asdict() for finding in findings])
        return 0
    for name, status, detail, remedy in findings:
        say(f"{status:<8} {name:<14} {detail}" + (f"\n{'':<24}→ {remedy}" if remedy else ""))
    return 0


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
        elif settings.api_base or provider.startswith("ollama"):
            yield _Finding("model", "ok", f"{model}, on your own server (not tried)")
        elif not provider:
            yield _Finding("model", "ok", f"{model} (its key was not looked for)", "write it as PROVIDER/NAME")
        elif os.environ.get(variable):
            yield _Finding("model", "ok", f"{model}, with {variable} (not tried)")
        else:
            yield _Finding("model", "problem", f"{model} has no key", f"set {variable} in the environment or in .env")


def _search(settings: Settings) -> _Finding:
    try:
        names = [provider.name for provider in WebSearch(HttpClient(), settings.search).providers]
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
        "cache": (cache_folder(settings.home), "ODR_HOME"),
        "library": (library_folder(settings.home), "ODR_HOME"),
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
