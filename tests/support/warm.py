"""The slow imports of a run, for a process that forks runners."""

import gc
from contextlib import suppress
from importlib import import_module

from open_deep_research.core.settings import Settings
from open_deep_research.models.hosted import HostedModel

HostedModel("openai/scripted", Settings(api_base="http://127.0.0.1/v1"))
for name in ("cli.batch", "evals.question_files", "research.standard", "sandbox.cpython", "search.web"):
    import_module(f"open_deep_research.{name}")
# What the first call would import, and the main module, which multiprocessing loads again in each child.
for name in ("pytest", "openai.resources.chat", "litellm.proxy._types", "litellm._service_logger"):
    with suppress(ImportError):
        import_module(name)
gc.freeze()
