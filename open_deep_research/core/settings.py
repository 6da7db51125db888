"""Everything a user can set. An argument beats an `ODR_*` variable, which beats `.env`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainSerializer, PrivateAttr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from open_deep_research.core.answer_schema import Schema, load_schema
from open_deep_research.core.credentials import Credentials, read_env_file
from open_deep_research.core.errors import SettingError, SetupError
from open_deep_research.core.secrets import MASK, redact
from open_deep_research.core.storage import Storage
from open_deep_research.core.table import MOST_ROWS, Column, as_columns
from open_deep_research.core.text import clip

EMBEDDED = "embedded"
SMALLEST_WINDOW = 2048
Effort = Literal["quick", "standard", "deep", "heavy"]
Profile = Literal["standard", "guided", "compact", "rounds"]
COMPACT_PROFILES: tuple[Profile, ...] = ("compact", "rounds")
Role = Literal["manager", "researcher", "planner", "writer", "verifier", "vision"]
_ALIASES = {"file": "files", "allow_hosts": "allow_host", "schema": "answer_schema"}
# These describe the machine and its accounts, so a stored run that leaves one unset takes the present value.
_MACHINE_SETTINGS = ("output_dir", "home", "sandbox", "browser", "requests_per_minute", "calls_at_once")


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


class ChatMessage(BaseModel):
    """A message that came before the question, in a chat."""

    role: Literal["system", "user", "assistant"]
    content: str


class Settings(BaseSettings):
    """The options of a run. docs/configuration.md explains each field.

    Making one reads the environment and `.env`. It cannot be altered, and its copies never read them again.

    Args:
        **values: Any fields. One that is None counts as not given. `credentials` takes a `Credentials` object, which
            replaces the keys and service addresses of the environment.

    Raises:
        SetupError: A name is unknown, a value is not valid, or `.env` is not UTF-8.
    """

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
    max_reply_tokens: Count | None = None
    idle_seconds: Amount = 600
    guided: Literal["auto", "on", "off"] = "auto"
    profile: Profile | None = None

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

    answer_schema: Annotated[Schema | None, NoDecode, BeforeValidator(load_schema)] = None
    columns: Annotated[list[Column], NoDecode, BeforeValidator(as_columns)] = []
    rows: Annotated[list[str], NoDecode, BeforeValidator(_split_lines), Field(max_length=MOST_ROWS)] = []
    pilot: Annotated[int, Field(ge=0)] = 0

    files: Paths = []
    follows: str | None = None
    revises: bool = False
    conversation: Annotated[list[ChatMessage], NoDecode] = []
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
    interactive: bool = False
    rerank: bool | None = None
    mcp_servers: Commands = Field(default=[], repr=False)
    mcp_seconds: Amount = 60

    sandbox: Literal["auto", "bubblewrap", "landlock", "monty", "none"] = "auto"
    code_seconds: Amount = 60
    code_memory_mb: Annotated[int, Field(ge=256)] = 2048

    output_dir: Path = Path("output")
    home: Path | None = None

    _credentials: Credentials = PrivateAttr()

    def __init__(self, **values: Any) -> None:
        credentials = values.pop("credentials", None)
        with _as_setup_errors():
            super().__init__(**self._given(values))
            self._credentials = credentials or Credentials.from_environment()

    @classmethod
    def from_stored(cls, stored: dict[str, Any], present: "Settings | None" = None, **values: Any) -> Self:
        """Rebuild a past run's settings. What the run left unset stays unset.

        Args:
            stored: The settings in the run's log. Names that this release does not know are ignored.
            present: This machine's settings, which are loaded if they are not given. They supply only the
                credentials, the MCP servers, an address whose secret was masked in the log, and the folders, sandbox,
                browser and rate limits that the run left unset.
            **values: Fields that override the stored ones, as for `changed`.

        Raises:
            SetupError: A name in `values` is unknown, or a value is not valid.
        """
        present = present or load_settings()
        known = {name: value for name, value in stored.items() if name in cls.model_fields and value is not None}
        # A log may be untrusted, so no command is ever taken from it.
        known.pop("mcp_servers", None)
        # Runs that were stored before this setting existed had no guided steps.
        known.setdefault("guided", "off")
        for name in ("api_base", "embedding_api_base"):
            address = getattr(present, name)
            if address and MASK in known.get(name, "") and redact(address) == known[name]:
                known[name] = address
        machine = present.model_dump(include=present.model_fields_set & {*_MACHINE_SETTINGS, "mcp_servers"})
        return cls._from_values(machine | known, values, present.credentials)

    def changed(self, **values: Any) -> Self:
        """Return a copy with other values. A value of None changes nothing.

        Raises:
            SetupError: A name is unknown, or a value is not valid.
        """
        return self._from_values(self.model_dump(include=self.model_fields_set), values, self.credentials)

    @classmethod
    def _from_values(cls, base: dict[str, Any], changes: dict[str, Any], credentials: Credentials) -> Self:
        """Validate as a plain pydantic model does, which reads neither the environment nor `.env`."""
        credentials = changes.pop("credentials", None) or credentials
        settings = cls.__new__(cls)
        with _as_setup_errors():
            BaseModel.__init__(settings, **(base | cls._given(changes)))
        settings._credentials = credentials
        return settings

    @classmethod
    def _given(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = {_ALIASES.get(name, name): value for name, value in values.items() if value is not None}
        if unknown := sorted(name for name in given if name not in cls.model_fields and name[0] != "_"):
            raise SetupError(f"There is no setting called {', '.join(unknown)}: docs/configuration.md lists them")
        return given

    def __eq__(self, other: object) -> bool:
        """Compare the fields, and not the credentials."""
        return type(other) is type(self) and vars(other) == vars(self)

    @property
    def credentials(self) -> Credentials:
        """The keys and service addresses. They are in no dump or repr of the settings."""
        return self._credentials

    @property
    def storage(self) -> Storage:
        """The folders for runs, uploads, the library and the caches."""
        return Storage(self.output_dir, self.home)

    @property
    def uses_web(self) -> bool:
        """Whether the web is on. By default it is, unless `docs` is set."""
        return not self.docs if self.web is None else self.web

    @property
    def is_compact(self) -> bool:
        """Whether researchers work in one of the two profiles that small models are trained in."""
        return self.profile in COMPACT_PROFILES

    def model_for(self, role: Role) -> str:
        """Return the role's own model, else the main one, else any named text model, else the embedded one."""
        roles = [other for other in get_args(Role) if other != "vision"]
        named = [getattr(self, f"{role}_model"), self.model_id, *(getattr(self, f"{other}_model") for other in roles)]
        return next((model for model in named if model), EMBEDDED)


def load_settings(settings: Settings | None = None, **values: Any) -> Settings:
    """Return the settings for a command or a call of the library: `settings`, else the environment's, with `values`.

    This also exports the keys in `.env`, because LiteLLM and other client libraries look in the environment.
    """
    with _as_setup_errors():
        for name, value in read_env_file().items():
            if not name.startswith("ODR_"):
                os.environ.setdefault(name, value)
    if settings is None:
        return Settings(**values)
    if settings.credentials.is_from_environment:
        # A program may set a key after it has made its settings.
        settings = settings.changed(credentials=Credentials.from_environment())
    return settings.changed(**values)


@contextmanager
def _as_setup_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        name, why = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
        given = clip(repr(problem["input"]), 200)
        wrong = SettingError(f"{name} (ODR_{name.upper()}) cannot be {given}: {why}")
        wrong.name, wrong.reason = name, why
        raise wrong from None
    except UnicodeDecodeError:
        raise SetupError(".env is not UTF-8 text: save it again with that encoding") from None
