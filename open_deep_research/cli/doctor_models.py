"""The checks of `odr doctor` that call the models."""

from functools import partial
from typing import Literal, get_args

from open_deep_research.cli.doctor_finding import Check, Finding
from open_deep_research.core.budget import Price
from open_deep_research.core.errors import CredentialsError, ResearchError
from open_deep_research.core.retry import TransientError
from open_deep_research.core.settings import EMBEDDED, Role, Settings
from open_deep_research.models.base import ForbiddenError, UnansweredError
from open_deep_research.models.trial import Trial, try_model, try_vision

_Use = Role | Literal["fallback"]


def model_checks(settings: Settings, seconds: float) -> list[Check]:
    """List a check for each text model, however many roles it has, and one for a named vision model."""
    uses: dict[str, list[_Use]] = {}
    for role in get_args(Role):
        if role != "vision":
            uses.setdefault(settings.model_for(role), []).append(role)
    if settings.fallback_model:
        uses.setdefault(settings.fallback_model, []).append("fallback")
    checks: list[Check] = [partial(_text_model, settings, model, roles, seconds) for model, roles in uses.items()]
    if settings.vision_model:
        checks.append(partial(_vision_model, settings, settings.vision_model, seconds))
    return checks


def _text_model(settings: Settings, model: str, roles: list[_Use], seconds: float) -> list[Finding]:
    try:
        trial = try_model(settings, roles[0], seconds)
    except ResearchError as error:
        return [_failure(settings, model, roles, error)]
    reached = Finding(
        "model", "ok", f"{model} ({', '.join(roles)}) is reachable, and answered in {trial.seconds:.1f} s"
    )
    if model == EMBEDDED:
        return [reached]
    return [reached, _tool_calls(model, trial), _schema(model, trial), _price(settings, model, trial.price)]


def _vision_model(settings: Settings, model: str, seconds: float) -> list[Finding]:
    try:
        taken, price = try_vision(settings, seconds)
    except ResearchError as error:
        return [_failure(settings, model, ["vision"], error)]
    reached = Finding("model", "ok", f"{model} (vision) took a picture, and answered in {taken:.1f} s")
    return [reached, _price(settings, model, price)]


def _failure(settings: Settings, model: str, roles: list[_Use], error: ResearchError) -> Finding:
    is_own = roles[0] == "fallback" or getattr(settings, f"{roles[0]}_model") == model
    flag = f"--{roles[0]}-model" if is_own else "--model-id"
    if isinstance(error, CredentialsError | ForbiddenError):
        remedy = f"mend the key or its account with the provider, or name another model with {flag}"
    elif isinstance(error, UnansweredError):
        remedy = "if the model is only slow or still loading, give a longer --timeout"
    elif isinstance(error, TransientError) and error.rate_limited:
        remedy = "try again in a minute; for a batch, set ODR_REQUESTS_PER_MINUTE or lower --concurrency"
    elif isinstance(error, TransientError):
        remedy = "check that the server is up and can be reached from here, then try again"
    else:
        remedy = f"check {flag} and the other model settings"
    where = f" (--api-base is {settings.api_base})" if settings.api_base else ""
    return Finding("model", "problem", f"{model} ({', '.join(roles)}) cannot be used: {error}{where}", remedy)


def _tool_calls(model: str, trial: Trial) -> Finding:
    if trial.writes_calls_as_text:
        return Finding("tool calls", "ok", f"{model} calls tools, by writing the calls as text")
    if trial.calls_tools:
        return Finding("tool calls", "ok", f"{model} calls tools")
    if trial.was_cut_off:
        detail = f"{model} used up the trial's short reply before it called a tool"
        return Finding("tool calls", "missing", detail, "try again with a lower --reasoning-effort")
    remedy = "" if trial.is_guided else "use --guided on"
    return Finding("tool calls", "missing", f"{model} did not call the tool that it was offered", remedy)


def _schema(model: str, trial: Trial) -> Finding:
    if trial.obeys_schema:
        mode = "runs will use guided steps" if trial.is_guided else "guided steps can be used"
        return Finding("schema", "ok", f"{model} obeys a schema, so {mode}")
    if trial.schema_failure:
        return Finding("schema", "missing", f"the call with a schema failed: {trial.schema_failure}")
    remedy = "guided steps need a server that enforces one, such as llama.cpp, Ollama or vLLM"
    return Finding("schema", "missing", f"{model} did not obey a schema", remedy)


def _price(settings: Settings, model: str, price: Price | None) -> Finding:
    if price is None:
        detail = f"the price of {model} is unknown, so --max-cost cannot hold"
        remedy = "give --price IN,OUT in dollars per million tokens, or use --max-tokens"
        return Finding("price", "problem" if settings.max_cost else "missing", detail, remedy)
    rates = f"${price.input * 1e6:g} in and ${price.output * 1e6:g} out per million tokens"
    return Finding("price", "ok", f"--max-cost can hold for {model}, at {rates}")
