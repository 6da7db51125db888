"""All the formats, by the names that tests give them."""

from tests.support.wire.anthropic import Anthropic
from tests.support.wire.bedrock import Bedrock
from tests.support.wire.gemini import Gemini
from tests.support.wire.ollama import Ollama
from tests.support.wire.openai_chat import OpenAIChat
from tests.support.wire.openai_responses import OpenAIResponses
from tests.support.wire.openrouter import OpenRouter

FORMATS = {
    "anthropic": Anthropic,
    "bedrock": Bedrock,
    "gemini": Gemini,
    "ollama": Ollama,
    "openai-chat": OpenAIChat,
    "openai-responses": OpenAIResponses,
    "openrouter": OpenRouter,
}
