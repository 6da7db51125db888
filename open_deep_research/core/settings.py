"""Everything a user can set. An argument beats an `ODR_*` variable, which beats `.env`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from dotenv import dotenv_values
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from open_deep_research.core.errors import SetupError

EMBEDDED = "embedded"
SMALLEST_WINDOW = 2048
Effort = Literal["quick", "standard", "deep", "heavy"]
Role = Literal["manager", "researcher", "planner", "writer", "verifier", "vision"]
_OTHER_SPELLINGS = {"file": "files", "allow_hosts": "allow_host"}


def _split_commas(value: Any) -> Any:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return value
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


def _as_paths(value: Any) -> Any:
    if isinstance(value, str):
        # A comma separates paths, unless it is part of a real name.
        value = [value] if os.path.exists(value) else _split_commas(value)  # noqa: PTH110
    items = [value] if isinstance(value, os.PathLike) else value
    return [Path(item).expanduser().absolute() for item in items] if isinstance(items, list | tuple) else value


def _split_lines(value: Any) -> Any:
    items = value.splitlines() if isinstance(value, str) else value
    return [str(item).strip() for item in items if str(item).strip()] if isinstance(items, list | tuple) else value


def _web_address(value: str) -> str:
    if value and not value.lower().startswith(("http://", "https://")):
        raise ValueError("start it with http:// or https://")
    return value


# A command line may hold a secret, so no stored form of the settings has it.
Commands = Annotated[
    list[str], NoDecode, BeforeValidator(_split_lines), PlainSerializer(lambda _: [], when_used="json")
]
Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Paths = Annotated[list[Path], NoDecode, BeforeValidator(_as_paths)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Prices = Annotated[tuple[Dollars, Dollars], BeforeValidator(_split_commas)]
Address = Annotated[str, AfterValidator(_web_address)]


class Settings(BaseSettings):
    """docs/configuration.md explains each field."""

    model_config = SettingsConfigDict(
        env_prefix="ODR_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        protected_namespaces=(),
    )

    model_id: str | None = None
    api_base: Address | None = None
    manager_model: str | None = None
    researcher_model: str | None = None
    planner_model: str | None = None
    writer_model: str | None = None
    verifier_model: str | None = None
    vision_model: str | None = None
    speech_model: str | None = None
    transcription_model: str | None = None
    embedding_model: str | None = None
    embedding_api_base: Address | None = None
    fallback_model: str | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    reasoning_effort: str | None = None
    context_window: Annotated[int, Field(ge=SMALLEST_WINDOW)] | None = None
    price: Annotated[Prices | None, NoDecode] = None
    requests_per_minute: Amount | None = None
    calls_at_once: Count | None = None
    idle_seconds: Amount = 600
    guided: Literal["auto", "on", "off"] = "auto"

    effort: Effort | None = None
    solo: bool = False
    max_steps: Count | None = None
    max_tokens: Count | None = None
    max_cost: Amount | None = None
    max_time: Amount | None = None
    researchers: Annotated[int, Field(ge=1, le=8)] = 3

    attempts: Annotated[int, Field(ge=2, le=16)] = 3
    language: str | None = None
    length: Annotated[int, Field(ge=50, le=20_000)] | Literal["short", "medium", "long"] = "medium"

    files: Paths = []
    follows: str | None = None
    library: bool | None = None
    docs: Paths = []
    web: bool | None = None
    search: Names = []
    allow_host: Names = []
    deny: Names = []
    only: Names = []
    contact: str = ""
    cache_hours: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 24
    robots: bool = True
    browser: str | None = None
    rerank: bool | None = None
    mcp_servers: Commands = Field(default=[], repr=False)
    mcp_seconds: Amount = 60

    sandbox: Literal["auto", "bubblewrap", "landlock", "monty", "none"] = "auto"
    code_seconds: Amount = 60
    code_memory_mb: Annotated[int, Field(ge=256)] = 2048

    output_dir: Path = Path("output")
    home: Path | None = None

    def __init__(self, **values: Any) -> None:
        given = {_OTHER_SPELLINGS.get(name, name): value for name, value in values.items() if value is not None}
        if unknown := sorted(name for name in given if name not in type(self).model_fields and name[0] != "_"):
            raise SetupError(f"There is no setting called {', '.join(unknown)}: docs/configuration.md lists them")
        try:
            super().__init__(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            name, why = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
            raise SetupError(f"{name} (ODR_{name.upper()}) cannot be {problem['input']!r}: {why}") from None
        except UnicodeDecodeError:
            raise SetupError(".env is not UTF-8 text: save it again with that encoding") from None

    @classmethod
    def from_stored(cls, stored: dict[str, Any], **values: Any) -> "Settings":
        """A past run's settings, but for `values`. Those that this release does not know are passed over."""
        # What is stored may be a stranger's, so it never names a command to run.
        known = {name: value for name, value in stored.items() if name in cls.model_fields and name != "mcp_servers"}
        return cls(**(known | {name: value for name, value in values.items() if value is not None}))

    def changed(self, **values: Any) -> "Settings":
        given = {name: value for name, value in values.items() if value is not None}
        return type(self)(**(self.model_dump(include=self.model_fields_set) | given))

    @property
    def uses_web(self) -> bool:
        return not self.docs if self.web is None else self.web

    def model_for(self, role: Role) -> str:
        """The role's own model, else the main one, else any text model that the user named, else the embedded one."""
        roles = [other for other in get_args(Role) if other != "vision"]
        named = [getattr(self, f"{role}_model"), self.model_id, *(getattr(self, f"{other}_model") for other in roles)]
        return next((model for model in named if model), EMBEDDED)


def load_settings(settings: Settings | None = None, **values: Any) -> Settings:
    """The settings for a job. Also exports the services' keys from `.env`, where their client libraries look."""
    loaded = settings.changed(**values) if settings else Settings(**values)
    for name, value in dotenv_values(".env", encoding="utf-8-sig").items():
        if value and not name.startswith("ODR_"):
            os.environ.setdefault(name, value)
    return loaded
