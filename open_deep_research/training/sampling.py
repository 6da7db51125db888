"""Plays episodes with the model in training, and keeps the very tokens that it sampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from open_deep_research.models.in_process import crop, shared_start
from open_deep_research.training.advantages import Rollout
from open_deep_research.training.episode import Episode
from open_deep_research.training.reward import CUT_SHORT
from open_deep_research.training.tokens import Transcript

Generate = Callable[[list[list[int]]], list[list[int]]]
"""From prompts to replies. A reply that is complete ends with a token that ends a turn."""


@dataclass(frozen=True)
class Player:
    tokenizer: Any
    ends: frozenset[int]
    longest_prompt: int

    def play(self, episodes: Sequence[Episode], generate: Generate) -> list[Rollout]:
        """Take all the episodes to their ends, a turn at a time."""
        transcripts = {episode: Transcript(self.tokenizer) for episode in episodes}
        while prompts := self._next_prompts(transcripts):
            for episode, ids in zip(prompts, generate(list(prompts.values())), strict=True):
                transcripts[episode].reply(ids)
                text = self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
                if ids[-1] in self.ends:
                    episode.step(text)
                else:
                    episode.reward = CUT_SHORT
        return [Rollout(tokens.sequences, (each.reward or CUT_SHORT).value) for each, tokens in transcripts.items()]

    def _next_prompts(self, transcripts: dict[Episode, Transcript]) -> dict[Episode, list[int]]:
        prompts = {each: tokens.prompt(each.messages) for each, tokens in transcripts.items() if not each.reward}
        for episode, ids in prompts.items():
            if len(ids) > self.longest_prompt:
                episode.reward = CUT_SHORT
        return {episode: ids for episode, ids in prompts.items() if not episode.reward}


class SharingSampler:
    """Samples on a CPU, where each token read is dear. Use one for the rollouts of one question, in turn.

    Those rollouts agree in most tokens, so the distribution after each prefix is worked out once and drawn from anew.
    """

    def __init__(self, model: Any, ends: frozenset[int], temperature: float, reply_tokens: int) -> None:
        self._model, self._ends, self._temperature, self._reply_tokens = model, ends, temperature, reply_tokens
        self._distributions: dict[tuple[int, ...], Any] = {}
        self._read: list[int] = []
        self._cache: Any = None

    def __call__(self, prompts: list[list[int]]) -> list[list[int]]:
        return [self._reply(prompt) for prompt in prompts]

    def _reply(self, prompt: list[int]) -> list[int]:
        written: list[int] = []
        while len(written) < self._reply_tokens and not (written and written[-1] in self._ends):
            written.append(int(torch.multinomial(self.distribution(prompt + written), 1)))
        return written

    def distribution(self, ids: list[int]) -> Any:
        """Return the probabilities of the token after these."""
        if (key := tuple(ids)) not in self._distributions:
            shared = shared_start(self._read, ids[:-1])
            if not shared or not crop(self._cache, len(self._read) - shared):
                shared, self._cache = 0, None
            with torch.no_grad():
                output = self._model(torch.tensor([ids[shared:]]), cache=self._cache, use_cache=True, logits_to_keep=1)
            self._read, self._cache = ids, output.cache
            self._distributions[key] = (output.logits[0, -1].float() / self._temperature).softmax(-1)
        return self._distributions[key]
