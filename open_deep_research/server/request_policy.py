"""What the operator lets a request choose, and the settings that follow from its choices.

Every run gets the server's settings. An earlier run may have had more rights, as one from a terminal has, so a
follow-up, a resume or a repeat takes from it only the fields that are named here.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from open_deep_research.accounts.errors import ForbiddenError
from open_deep_research.core import pretrained
from open_deep_research.core.errors import MissingExtraError, SetupError
from open_deep_research.core.events import RunStarted
from open_deep_research.core.result import Result
from open_deep_research.core.settings import EMBEDDED, Effort, Role, Settings
from open_deep_research.research.ask import registry_for
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.shapes import Caps, ModelChoice, ResearchRequest, State

CAPS = tuple(Caps.model_fields)
_CAP_NAMES = {"max_cost": "The budget in dollars", "max_tokens": "The token limit", "max_time": "The limit in seconds"}
_EFFORTS: tuple[Effort, ...] = get_args(Effort)
_STYLE = {"length", "language"}
_TASK = {"answer_schema", "columns", "rows", "pilot", "follows", "revises", "conversation"}
# A resume must make the same requests as before, or the log would not answer them.
_METHOD = {"effort", "solo", "attempts", "guided", "profile", "rerank", "library", "files"}


class RequestPolicy:
    """The rules for one group, or for one of its members.

    Args:
        settings: The group's settings.
        models: The models that a request may choose besides the group's main one.
        efforts: The efforts that it may choose, the lowest first.
        withheld: Documents that the group was given and may not search. With any, it can start no run.
        uses_library: Whether runs may read and write the group's library.
    """

    def __init__(
        self,
        settings: Settings,
        models: Sequence[str] = (),
        efforts: Sequence[Effort] = _EFFORTS,
        withheld: Sequence[Path] = (),
        uses_library: bool = True,
    ) -> None:
        self.settings, self._efforts, self._withheld, self._uses_library = settings, efforts, withheld, uses_library
        self.models = list(dict.fromkeys([_model_of(settings), *models]))
        """The default first."""

    def usual_effort(self, model: str) -> Effort:
        """Return the effort of a request that names none."""
        return "quick" if model == EMBEDDED else self._nearest(self.settings.effort or "standard")

    def check_documents(self) -> None:
        if self._withheld:
            raise SetupError(
                f"The documents in “{self._withheld[0].name}” overlap the folders where this server keeps everyone's "
                "runs and notes: its operator must move one of them (--docs, --output-dir or ODR_HOME)"
            )

    def choice(self, model: str) -> ModelChoice:
        efforts = [effort for effort in self._efforts if model != EMBEDDED or effort == "quick"]
        try:
            self.check_documents()
            if not efforts:
                raise SetupError("This model works at no effort that you are allowed")
            if model == EMBEDDED and not pretrained.is_installed():
                raise MissingExtraError("The embedded model", "local")
            registry_for(self.settings.changed(model_id=model, effort=efforts[-1]), None)
        except SetupError as error:
            return ModelChoice(id=model, ready=False, problem=str(error), efforts=efforts)
        return ModelChoice(id=model, ready=True, problem=None, efforts=efforts)

    def settings_for(self, request: ResearchRequest, files: list[Path], earlier: RunFolder | None) -> Settings:
        """Return the settings of a new run, which follows up `earlier` if that is given."""
        if request.model and request.model not in self.models:
            raise SetupError(f"This server does not offer that model: choose among {', '.join(self.models)}")
        if request.effort and request.effort not in self._efforts:
            raise self._not_allowed(request.effort)
        if request.report and request.answer_schema is not None:
            raise SetupError("A report cannot have a schema: leave out one of the two")
        if request.review_plan and not request.report:
            raise SetupError("Only a report has a plan to review")
        model = request.model or self.models[0]
        settings = self._after(self._stored(earlier), request.model) if earlier else self._with_model(model)
        settings = settings.changed(
            **self._checked(request),
            **request.model_dump(include={*_STYLE, "effort", "answer_schema"}),
            files=files,
            follows=earlier.id if earlier else "",
        )
        return self._allowed(settings)

    def settings_to_repeat(self, folder: RunFolder, caps: Caps, files: list[Path]) -> Settings:
        """Return the settings of a new run that is asked the same as an earlier one."""
        before = self._stored(folder)
        task = before.model_dump(include=_TASK)
        return self._allowed(self._after(before, None).changed(**task, **self._checked(caps), files=files))

    def settings_to_resume(self, folder: RunFolder, caps: Caps) -> Settings:
        """Return the settings that a run goes on with, or raise SetupError if this server cannot continue it."""
        self.check_documents()
        before = self._stored(folder)
        if missing := self.documents_missing_for(folder):
            raise SetupError(
                f"This run searched documents that this server was not given ({', '.join(missing)}): "
                f"use `odr runs resume {folder.id}`, or start the server with the same --docs"
            )
        is_keyless = _model_of(before) == EMBEDDED
        settings = self._after(before, EMBEDDED if is_keyless else None)
        if settings.model_id == EMBEDDED and not is_keyless:
            raise SetupError(f"This run needs a model such as {_model_of(before)}: start the server with --model-id")
        same = {name: getattr(before, name) for name in {*_TASK, *_METHOD, "docs"}}
        if (result := folder.load_result()) and result.table and result.table.estimate:
            same["pilot"] = 0
        if is_keyless:
            same |= {f"{role}_model": None for role in get_args(Role)}
        if before.effort and before.effort not in self._efforts:
            raise self._not_allowed(before.effort)
        return self._allowed(settings.model_copy(update=same).changed(**self._checked(caps)))

    def can_resume(self, started: RunStarted, state: State, result: Result | None, raises_a_cap: bool = False) -> bool:
        has_rows_left = bool(result and result.table and (result.table.estimate or result.stopped_by))
        has_more_room = raises_a_cap and bool(result and result.stopped_by == "limit")
        has_work_left = state in ("interrupted", "failed") or (has_rows_left and state != "answered") or has_more_room
        return has_work_left and not self._needs_program(started)

    def can_repeat(self, started: RunStarted) -> bool:
        return started.kind in ("ask", "report", "table") and not self._needs_program(started)

    def documents_missing_for(self, folder: RunFolder) -> list[str]:
        """Return the names of the collections that a run searched and that this server was not given."""
        served = [path.resolve() for path in self.settings.docs]
        used = map(Path, folder.settings().get("docs") or ())
        return [path.name for path in used if not any(map(path.resolve().is_relative_to, served))]

    def _allowed(self, settings: Settings) -> Settings:
        """Return the settings within the caller's rights. An effort that they did not name is lowered to fit."""
        self.check_documents()
        effort = settings.effort or "standard"
        if effort not in self._efforts:
            if _model_of(settings) == EMBEDDED:
                raise self._not_allowed(effort)
            settings = settings.changed(effort=self._nearest(effort))
        return settings if self._uses_library else settings.changed(library=False)

    def _nearest(self, effort: Effort) -> Effort:
        """Return the highest allowed effort up to this one, else the lowest."""
        if not self._efforts:
            raise ForbiddenError("Your group and your plan have no effort in common: ask an owner to change one")
        within = [each for each in self._efforts if _EFFORTS.index(each) <= _EFFORTS.index(effort)]
        return within[-1] if within else self._efforts[0]

    def _not_allowed(self, effort: Effort) -> ForbiddenError:
        return ForbiddenError(f"You are not allowed the effort {effort}, only {', '.join(self._efforts) or 'none'}")

    def _needs_program(self, started: RunStarted) -> bool:
        return started.kind == "agent" or started.own_model or bool(started.tools and not self.settings.mcp_servers)

    def _stored(self, folder: RunFolder) -> Settings:
        return Settings.from_stored(folder.settings(), self.settings)

    def _with_model(self, model: str) -> Settings:
        # Every field counts as chosen, since a follow-up would fill in the others from the earlier run.
        settings = self.settings.model_copy(update=dict(self.settings))
        return settings.changed(model_id=model, effort="quick" if model == EMBEDDED else None)

    def _after(self, before: Settings, model: str | None) -> Settings:
        """Return the server's settings with an earlier run's choices, and with its limits where they are tighter."""
        own, used = self.settings, _model_of(before)
        model = model or (used if used in self.models else self.models[0])
        kept: dict[str, Any] = before.model_dump(include=_STYLE)
        if model == used:
            kept |= {"effort": before.effort, "price": own.price or before.price}
        for name in (*CAPS, "max_steps"):
            kept[name] = min(filter(None, [getattr(own, name), getattr(before, name)]), default=None)
        # A question that was kept from the web, or from some sites, stays so.
        kept["web"] = own.uses_web and before.uses_web
        kept["deny"] = list(dict.fromkeys([*own.deny, *before.deny]))
        kept["only"] = [site for site in before.only if site in own.only] or own.only or before.only
        return self._with_model(model).changed(**kept)

    def _checked(self, caps: Caps) -> dict[str, Any]:
        for name in CAPS:
            asked, cap = getattr(caps, name), getattr(self.settings, name)
            if asked and cap and asked > cap:
                raise SetupError(f"{_CAP_NAMES[name]} ({name}) can be at most {cap:,} on this server")
        return caps.model_dump(include=set(CAPS))


def _model_of(settings: Settings) -> str:
    return settings.model_id or settings.model_for("manager")
