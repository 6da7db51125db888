"""OpenAI's chat protocol. docs/chat.md describes it."""
