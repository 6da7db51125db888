"""Users' own providers, named by an entry point or as `module:Class`."""

import inspect
import sys
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from open_deep_research.core.errors import SetupError
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import Provider


def installed() -> dict[str, str]:
    """Return each entry point's `module:Class`, by name. Nothing is imported."""
    points = entry_points(group="open_deep_research.search")
    return {point.name.lower(): f"{point.module}:{point.attr or ''}" for point in points}


def load(reference: str, client: HttpClient) -> Provider:
    """Import and create a provider. The class is given the HTTP client if it has a parameter called `client`."""
    try:
        _import_from_current_folder(reference.partition(":")[0].partition(".")[0])
        create = resolve_name(reference)
        provider = create(client=client) if "client" in inspect.signature(create).parameters else create()
    except Exception as error:
        cause = clip(redact(f"{type(error).__name__}: {error}"), 300)
        raise SetupError(f"Cannot load the search provider {reference}: {cause}") from error
    if not isinstance(getattr(provider, "name", None), str) or not callable(getattr(provider, "search", None)):
        raise SetupError(f"{reference} is no search provider: it needs a `name` and a `search(query, year)` method")
    return cast(Provider, provider)


def _import_from_current_folder(name: str) -> None:
    """Import one module from the current folder. Adding the folder to the path would let in more than was named."""
    if name in sys.modules or find_spec(name) or not (spec := PathFinder.find_spec(name, [str(Path.cwd())])):
        return
    module = sys.modules[name] = module_from_spec(spec)
    try:
        if spec.loader:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
