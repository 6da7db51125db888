"""Turns conversations into tokens, and marks those that the model wrote."""

import json
from dataclasses import dataclass, field
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.models.base import Message, Request
from open_deep_research.models.in_process import prompt_text
from open_deep_research.models.text_tools import in_plain_text
from open_deep_research.training.rows import Trace

IGNORED = -100
"""The label of a token that has no part in the loss."""


@dataclass
class TokenSequence:
    ids: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    """1 for each token that the model wrote."""

    @property
    def labels(self) -> list[int]:
        return [token if is_own else IGNORED for token, is_own in zip(self.ids, self.mask, strict=True)]


class Transcript:
    """A conversation's tokens. Where a prompt does not go on from the last reply, a new sequence starts.

    Sampled tokens are kept as they are, because text that is tokenized again may give others.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.sequences: list[TokenSequence] = []
        self._tokenizer, self._text = tokenizer, ""

    def prompt(self, messages: list[Message]) -> list[int]:
        """Add what is new in a prompt, and return all its tokens."""
        text = prompt_text(self._tokenizer, messages)
        if not self.sequences or not text.startswith(self._text):
            self.sequences.append(TokenSequence())
            self._text = ""
        self._add(encode(self._tokenizer, text[len(self._text) :]), is_own=False)
        self._text = text
        return list(self.sequences[-1].ids)

    def reply(self, ids: list[int]) -> None:
        self._add(ids, is_own=True)
        self._text += self._tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    def _add(self, ids: list[int], *, is_own: bool) -> None:
        self.sequences[-1].ids += ids
        self.sequences[-1].mask += [int(is_own)] * len(ids)


def encode(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer(text, add_special_tokens=False).input_ids)


def end_of_turn(tokenizer: Any) -> int:
    """Return the token with which the chat template ends a reply. It is not always the tokenizer's end of text."""
    if not tokenizer.chat_template:
        raise SetupError(f"{tokenizer.name_or_path} has no chat template: name an instruction-tuned model")
    probe = [{"role": "user", "content": "Question"}, {"role": "assistant", "content": "Reply"}]
    after = encode(tokenizer, tokenizer.apply_chat_template(probe, tokenize=False).rpartition("Reply")[2])
    added = set(tokenizer.added_tokens_decoder)
    return next((token for token in after if token in added), int(tokenizer.eos_token_id))


def sequences_of(trace: Trace, tokenizer: Any, end: int) -> list[TokenSequence]:
    """Tokenize a row as `transformers/` models are prompted, which is with any tools and calls as text."""
    transcript, messages = Transcript(tokenizer), list(map(_with_arguments_as_text, trace.messages))
    for index, message in enumerate(messages):
        if index >= trace.prompt_messages and message["role"] == "assistant":
            transcript.prompt(in_plain_text(Request(messages[:index], trace.tools)).messages)
            transcript.reply([*encode(tokenizer, in_plain_text(Request([message])).messages[0]["content"]), end])
    return transcript.sequences


def _with_arguments_as_text(message: Message) -> Message:
    functions = [call["function"] for call in message.get("tool_calls", ())]
    calls = [
        {"function": each | {"arguments": json.dumps(each["arguments"], ensure_ascii=False)}} for each in functions
    ]
    return message | {"tool_calls": calls}
