"""`odr serve`."""

import argparse
import gc
import json
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from open_deep_research.cli.output import complain, settings_in, tell
from open_deep_research.core.errors import MissingExtraError
from open_deep_research.core.settings import load_settings

if TYPE_CHECKING:
    from open_deep_research.server.request_policy import RequestPolicy

_NEEDED = (
    "fastapi",
    "fastapi_offline",
    "prometheus_client",
    "python_multipart",
    "uvicorn",
    "sqlalchemy",
    "alembic",
    "authlib",
)
_OPEN_FILES = 65_536


def serve(arguments: argparse.Namespace) -> int:
    if not all(map(find_spec, _NEEDED)):
        raise MissingExtraError("odr serve", "server")
    from open_deep_research.server.app import create_app
    from open_deep_research.server.guard import server_token
    from open_deep_research.server.listen import Server

    settings = load_settings(**settings_in(arguments))
    token = server_token(settings.credentials)
    app = create_app(
        settings,
        models=arguments.offer_model,
        concurrency=arguments.concurrency,
        token=token,
        scheduler=arguments.scheduler,
    )
    server = Server(app, arguments.host, arguments.port)
    if arguments.json:
        print(json.dumps({"url": server.url}), flush=True)
    elif not arguments.quiet:
        tell(f"The dashboard is at {server.url} and the API's docs at {server.url}/docs. Ctrl-C stops the server.")
    _allow_many_files()
    # The event loop waits for the interpreter after each write, behind every busy researcher.
    sys.setswitchinterval(0.001)
    threading.Thread(target=_check_models, args=(server.services.default.policy,), daemon=True).start()
    server.run_until_stopped()
    return 0


def _allow_many_files() -> None:
    """Raise the limit on open files. Each waiting run holds its lock, and each listener a socket."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _check_models(policy: "RequestPolicy") -> None:
    """Check the models. This also does the slow imports, before the first question has to wait for them."""
    for model in policy.models:
        if problem := policy.choice(model).problem:
            complain(problem)
    # Or each full collection would stop all streams to walk through those imports.
    gc.freeze()
