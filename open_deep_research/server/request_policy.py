"""What the operator lets a request choose, and the settings that follow from its choices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from open_deep_research.core import pretrained
from open_deep_research.core.errors import MissingExtraError, SetupError
from open_deep_research.core.events import RunStarted
from open_deep_research.core.result import Result
from open_deep_research.core.settings import EMBEDDED, Effort, Settings
from open_deep_research.research.ask import registry_for
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.shapes import Caps, ModelChoice, ResearchRequest, State

CAPS = tuple(Caps.model_fields)


class RequestPolicy:
    def __init__(self, settings: Settings, models: Sequence[str] = ()) -> None:
        self.settings = settings
        self.models = list(dict.fromkeys([settings.model_id or settings.model_for("manager"), *models]))
        """The default first."""

    def choice(self, model: str) -> ModelChoice:
        efforts: list[Effort] = ["quick"] if model == EMBEDDED else list(get_args(Effort))
        try:
            if model == EMBEDDED and not pretrained.is_installed():
                raise MissingExtraError("The embedded model", "local")
            registry_for(self.settings.changed(model_id=model, effort=efforts[-1]), None)
        except SetupError as error:
            return ModelChoice(id=model, ready=False, problem=str(error), efforts=efforts)
        return ModelChoice(id=model, ready=True, problem=None, efforts=efforts)

    def settings_for(self, request: ResearchRequest, files: list[Path], earlier: RunFolder | None) -> Settings:
        if request.model and request.model not in self.models:
            raise SetupError(f"This server does not offer that model: choose among {', '.join(self.models)}")
        if request.report and request.answer_schema is not None:
            raise SetupError("A report cannot have a schema: leave out one of the two")
        for name in CAPS:
            asked, cap = getattr(request, name), getattr(self.settings, name)
            if asked and cap and asked > cap:
                raise SetupError(f"{name} can be at most {cap:,} on this server")
        before = earlier.settings().get("model_id") if earlier else None
        model = request.model or (before if before in self.models else self.models[0])
        return self.settings.changed(
            **request.model_dump(include={*CAPS, "length", "language", "answer_schema"}),
            effort=request.effort or ("quick" if model == EMBEDDED else None),
            model_id=model,
            files=files,
            follows=earlier.id if earlier else "",
            # Named outright, since a follow-up inherits whatever is not, perhaps from a run with more rights.
            sandbox=self.settings.sandbox,
            allow_host=self.settings.allow_host,
        )

    def can_resume(self, started: RunStarted, state: State, result: Result | None) -> bool:
        needs_program = (
            started.kind == "agent" or started.own_model or (started.tools and not self.settings.mcp_servers)
        )
        has_rows_left = bool(result and result.table and (result.table.estimate or result.stopped_by))
        return (state in ("interrupted", "failed") or (has_rows_left and state != "answered")) and not needs_program

    def options_to_resume(self, folder: RunFolder) -> dict[str, Any]:
        """Return what overrides a resumed run's own settings: this server's caps, sandbox and credentials."""
        stored = folder.settings()
        caps = {name: cap for name in (*CAPS, "max_steps") if (cap := getattr(self.settings, name))}
        lowest = {name: min(cap, stored.get(name) or cap) for name, cap in caps.items()}
        own = self.settings.model_dump(include={"sandbox", "output_dir", "mcp_servers"})
        return lowest | own | {"credentials": self.settings.credentials}
