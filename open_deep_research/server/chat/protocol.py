"""The requests and replies of OpenAI's protocol. A request's other fields, such as `temperature`, are ignored."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from open_deep_research.core.result import Citation, Status, Usage
from open_deep_research.core.text import clean_text
from open_deep_research.server.shapes import Amount

Text = Annotated[str, AfterValidator(clean_text)]


class Image(BaseModel):
    url: Text


class File(BaseModel):
    filename: Text | None = None
    file_data: str | None = None
    file_id: Text | None = Field(None, max_length=50, description="An `upload_id` from /api/uploads")


class Audio(BaseModel):
    data: str
    format: Text


class Part(BaseModel):
    type: Literal["text", "refusal", "image_url", "file", "input_audio"]
    text: Text = ""
    image_url: Image | None = None
    file: File | None = None
    input_audio: Audio | None = None


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    parts: list[Part] = Field([], alias="content", max_length=1000)

    @field_validator("parts", mode="before", json_schema_input_type=str | list[Part] | None)
    @classmethod
    def _as_parts(cls, content: Any) -> Any:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content or []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text).strip()


class NamedSchema(BaseModel):
    value: dict[str, Any] = Field(alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"model": "odr-quick", "messages": [{"role": "user", "content": "How tall is Ben Nevis?"}]}]
        }
    )

    model: Text = Field(description="One of those that /v1/models lists")
    messages: list[Message] = Field(min_length=1, max_length=10_000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = None
    n: Literal[1] | None = None
    max_cost: Amount | None = Field(None, description="Dollars")
    max_time: Amount | None = Field(None, description="Seconds")

    @property
    def wants_json(self) -> bool:
        return self.response_format is not None and self.response_format.type != "text"

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        named = self.response_format and self.response_format.json_schema
        return named.value if named and self.wants_json else None


class PromptDetails(BaseModel):
    cached_tokens: int


class TokenUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails
    cost: float | None = Field(description="Dollars, if every model's price is known")

    @classmethod
    def of(cls, usage: Usage) -> "TokenUsage":
        return cls(
            prompt_tokens=usage.input_tokens,
            completion_tokens=usage.output_tokens,
            total_tokens=usage.tokens,
            prompt_tokens_details=PromptDetails(cached_tokens=usage.cached_tokens),
            cost=usage.cost_usd,
        )


class Research(BaseModel):
    """What a program needs of the result, without parsing the reply's Markdown."""

    run_id: str
    status: Status
    answer: str
    warnings: list[str]
    citations: list[Citation]


class AssistantMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str | None
    refusal: str | None = None


class Choice(BaseModel):
    index: int = 0
    message: AssistantMessage
    finish_reason: Literal["stop"] = "stop"
    logprobs: None = None


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: TokenUsage
    research: Research | None


class ListedModel(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "open-deep-research"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ListedModel]
