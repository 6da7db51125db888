"""A chat model that runs in this process, with transformers: `--model-id transformers/ID_OR_FOLDER`."""

import copy
import functools
from collections import deque
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from jinja2 import TemplateError

from open_deep_research.core import pretrained
from open_deep_research.core.budget import Price
from open_deep_research.core.errors import MissingExtraError, ModelError, SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import TRANSFORMERS, ContextOverflowError, Message, ModelInfo, Reply, Request
from open_deep_research.models.text_tools import in_plain_text

PROFILE_KEY = "odr_profile"
"""Where a trained model's `config.json` names its profile."""
# A cache grows with the window, so a model's own, often far larger, is used only if the settings ask for it.
_USUAL_WINDOW = 16_384
_KEPT_CACHES = 4
_TOKENS_A_PASS = 512
# Chat models write JSON with these spaces, and any more would cost a pass each.
_JSON_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class InProcessModel:
    def __init__(self, model_id: str, settings: Settings) -> None:
        self.model_id = model_id
        self._generator = _generator(model_id.removeprefix(TRANSFORMERS))
        self._temperature = settings.temperature or 0.0
        self._thinks = settings.reasoning_effort not in (None, "none")
        model = self._generator.loaded.model
        longest = getattr(model.config.get_text_config(), "max_position_embeddings", _USUAL_WINDOW)
        self.info = ModelInfo(
            window=min(settings.context_window or _USUAL_WINDOW, longest),
            price=Price(),
            sees=False,
            parameters=model.num_parameters(),
            calls_at_once=1,
            profile=getattr(model.config, PROFILE_KEY, None),
        )

    def complete(self, request: Request) -> Reply:
        generator = self._generator
        with generator.loaded.lock:
            sent = in_plain_text(request)
            sent = replace(sent, messages=_for_template(generator.loaded.tokenizer, sent.messages))
            prompt = self._encode(sent.messages, thinks=self._thinks and not request.schema)
            if len(prompt) >= self.info.window:
                raise ContextOverflowError(f"The prompt has {len(prompt)} tokens, too many for {self.model_id}")
            most = min(request.max_tokens or self.info.most_output, self.info.window - len(prompt))
            try:
                return replace(generator.generate(prompt, most, self._temperature, request), sent=sent)
            except RuntimeError as error:
                raise ModelError(f"{self.model_id} failed: {str(error).splitlines()[0]}") from error

    def _encode(self, messages: list[Message], *, thinks: bool) -> list[int]:
        tokenizer = self._generator.loaded.tokenizer
        return list(tokenizer(_rendered(tokenizer, messages, thinks=thinks), add_special_tokens=False).input_ids)


def prompt_text(tokenizer: Any, messages: list[Message]) -> str:
    """Render plain messages with the model's chat template, up to where its reply starts."""
    return _rendered(tokenizer, _for_template(tokenizer, messages), thinks=False)


def _rendered(tokenizer: Any, messages: list[Message], *, thinks: bool) -> str:
    text: str = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=False, enable_thinking=thinks
    )
    return text.encode(errors="replace").decode()


def _for_template(tokenizer: Any, messages: list[Message]) -> list[Message]:
    """Return the messages, without a system turn if the chat template has none."""
    try:
        tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    except TemplateError:
        return in_plain_text(Request([messages[0] | {"role": "user"}, *messages[1:]])).messages
    return messages


@dataclass
class _Sequence:
    """Tokens that the model has read, with their keys and values."""

    tokens: list[int]
    cache: Any = None
    prompt_length: int = 0


class _Generator:
    """Decodes for one loaded model, and keeps the key-value caches of its latest conversations."""

    def __init__(self, name: str) -> None:
        self.loaded = pretrained.load(name, "AutoModelForCausalLM", accelerated=True)
        if not self.loaded.tokenizer.chat_template:
            raise SetupError(f"{name} has no chat template: name an instruction-tuned model")
        try:
            from llguidance.hf import from_tokenizer
        except ImportError:
            raise MissingExtraError(f"The model {name}", "local") from None
        model, tokenizer = self.loaded.model, self.loaded.tokenizer
        stated = model.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])]
        self._ends = [token for token in dict.fromkeys(ends) if token is not None]
        self._vocabulary = from_tokenizer(tokenizer, model.config.get_text_config().vocab_size, self._ends)
        self._kept: deque[_Sequence] = deque(maxlen=_KEPT_CACHES)

    def generate(self, prompt: list[int], most: int, temperature: float, request: Request) -> Reply:
        import torch
        from llguidance import LLMatcher

        grammar = None
        if request.schema:
            compiled = LLMatcher.grammar_from_json_schema(request.schema, overrides=_JSON_LAYOUT)  # type: ignore[arg-type]
            grammar = LLMatcher(self._vocabulary, compiled, log_level=0)
        sequence, written, is_complete = self._longest_cached_start(prompt), list[int](), False
        cached = len(sequence.tokens)
        while len(written) < most and not is_complete:
            # What the grammar leaves no choice about is read in one pass with the token before it.
            tokens = grammar.compute_ff_tokens() if grammar else []
            if not tokens:
                logits = self._read(sequence, (prompt + written)[len(sequence.tokens) :], request)
                if grammar:
                    allowed = torch.frombuffer(bytearray(grammar.compute_logit_bias()), dtype=torch.uint8)
                    logits[allowed[: len(logits)] == 0] = -torch.inf
                chosen = torch.multinomial((logits / temperature).softmax(-1), 1) if temperature else logits.argmax()
                tokens = [int(chosen)]
            if grammar and not grammar.consume_tokens(tokens):
                raise ModelError(f"The reply could not be bound to its schema: {grammar.get_error()}")
            written += tokens
            is_complete = tokens[-1] in self._ends or bool(grammar and grammar.is_stopped())
        self._kept.append(sequence)
        return Reply(
            text=self.loaded.tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False),
            input_tokens=len(prompt),
            output_tokens=min(len(written), most),
            cached_tokens=cached,
            cut_off=not is_complete,
        )

    def _read(self, sequence: _Sequence, tokens: list[int], request: Request) -> Any:
        """Add tokens to the sequence, and return the logits of the next."""
        import torch

        model = self.loaded.model
        for start in range(0, len(tokens), _TOKENS_A_PASS):
            request.check()
            part = tokens[start : start + _TOKENS_A_PASS]
            with torch.no_grad():
                ids = torch.tensor([part], device=model.device)
                output = model(input_ids=ids, cache=sequence.cache, use_cache=True, logits_to_keep=1)
            sequence.cache = output.cache
            sequence.tokens += part
        return output.logits[0, -1].float().cpu()

    def _longest_cached_start(self, prompt: list[int]) -> _Sequence:
        """Take over the cache of the conversation that the prompt continues, or copy one that starts like it."""

        def shared(sequence: _Sequence) -> int:
            # The last token is always read again, for its logits.
            return shared_start(sequence.tokens, prompt[:-1])

        best = max(self._kept, key=shared, default=None)
        if best is None or not (length := shared(best)):
            return _Sequence([], None, len(prompt))
        if length >= best.prompt_length:
            self._kept = deque((other for other in self._kept if other is not best), _KEPT_CACHES)
        else:
            best = copy.deepcopy(best)
        if not crop(best.cache, len(best.tokens) - length):
            return _Sequence([], None, len(prompt))
        return _Sequence(prompt[:length], best.cache, len(prompt))


def shared_start(first: list[int], second: list[int]) -> int:
    """Count the leading tokens that two sequences have in common."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def crop(cache: Any, surplus: int) -> bool:
    """Take the last tokens out of a key-value cache. Return whether that could be done."""
    if surplus:
        # Recurrent layers and sliding windows have forgotten what they would have to go back to.
        if not cache.is_croppable or any(cache.is_sliding):
            return False
        cache.crop(-surplus)
    return True


_generator = functools.cache(_Generator)
