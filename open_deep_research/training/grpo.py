"""Reinforcement learning in the product's own environment, with TRL's `GRPOTrainer`."""

import random
from pathlib import Path
from typing import Any

import datasets
import torch
from accelerate.utils import gather_object
from trl import GRPOConfig, GRPOTrainer

from open_deep_research.core.errors import SetupError
from open_deep_research.core.lines import append_line
from open_deep_research.core.settings import COMPACT_PROFILES, Profile, Settings
from open_deep_research.models.in_process import PROFILE_KEY
from open_deep_research.training.advantages import Rollout, tokens_in_loss, weighted_sequences
from open_deep_research.training.curriculum import Curriculum, Group
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.episode import Episode, Episodes
from open_deep_research.training.model_folder import Card
from open_deep_research.training.questions import Question
from open_deep_research.training.recipe import Recipe
from open_deep_research.training.rows import read_log, write_rows
from open_deep_research.training.sampling import Player, SharingSampler
from open_deep_research.training.stage import Tell, Training
from open_deep_research.training.tokens import IGNORED, TokenSequence, end_of_turn


def grpo(recipe: Recipe, out: Path, tell: Tell, settings: Settings) -> Card:
    data = DataFolder(recipe.data)
    questions = data.load_questions()
    training = Training(recipe, [data.questions, data.corpus], out, tell)
    if training.finished:
        return training.finished
    model, tokenizer = training.load()
    training.profile = _profile(recipe, model)
    episodes = Episodes(settings, data.corpus, training.profile)
    trainer = Trainer(training, model, tokenizer, questions, episodes)
    return training.run(trainer, questions=len(questions))


def _profile(recipe: Recipe, model: Any) -> Profile:
    profile: Profile = recipe.profile or getattr(model.config, PROFILE_KEY, "compact")
    if profile not in COMPACT_PROFILES:
        raise SetupError(
            f"{recipe.base} was trained in the {profile} profile, whose prompts GRPO cannot follow here: "
            "give --profile compact, or use `odr train rollout` with an outside trainer"
        )
    return profile


class Trainer(GRPOTrainer):
    """TRL computes the loss and the updates. This supplies the rollouts, their advantages and the loss's divisor."""

    def __init__(
        self, training: Training, model: Any, tokenizer: Any, questions: list[Question], episodes: Episodes
    ) -> None:
        recipe, end = training.recipe, end_of_turn(tokenizer)
        self._training, self._episodes, self._log = training, episodes, training.folder.path / "rollouts.jsonl"
        longest = training.longest_sequence(model)
        self._player = Player(tokenizer, frozenset({end, tokenizer.eos_token_id}), longest - recipe.reply_tokens)
        if self._player.longest_prompt <= 0:
            raise SetupError(f"A sequence of {longest:,} tokens has no room for a prompt: lower --reply-tokens")
        self._unused = TokenSequence([end, end], [0, 0])
        per_step = recipe.batch_size * training.processes.num_processes
        self._curriculum = Curriculum(questions, per_step, recipe.round_steps, recipe.seed)
        self._has_history, self._weights, self._tokens = False, list[float](), 0
        config = GRPOConfig(
            **training.options(model, recipe.batch_size * recipe.group_size),
            num_generations=recipe.group_size,
            # One update for each batch of rollouts, and no reference model: strictly on-policy.
            num_iterations=1,
            beta=0.0,
            loss_type="dapo",
            temperature=recipe.temperature,
            max_completion_length=recipe.reply_tokens,
            generation_kwargs=None if recipe.vllm else {"eos_token_id": sorted(self._player.ends)},
            disable_dropout=True,
            use_vllm=recipe.vllm,
            vllm_mode="colocate",
            vllm_importance_sampling_correction=False,
            lr_scheduler_type="constant_with_warmup",
        )
        # The rows only count out the steps, since the curriculum chooses the questions.
        slots = datasets.Dataset.from_dict({"prompt": [""] * max(len(questions), per_step)})
        super().__init__(
            model,
            reward_funcs=_recorded_reward,
            args=config,
            train_dataset=slots,
            processing_class=tokenizer,
            peft_config=training.adapters,
            rollout_func=lambda prompts, trainer: self._roll_out(),
        )

    def _roll_out(self) -> dict[str, Any]:
        step, recipe = self.state.global_step, self._training.recipe
        if not self._has_history:
            self._take_up_history(step)
        first = self.accelerator.process_index * recipe.batch_size
        questions = self._curriculum.questions_for(step)[first : first + recipe.batch_size]
        episodes = [[self._episodes.start(question) for _ in range(recipe.group_size)] for question in questions]
        groups = self._play(episodes)
        self._record(step, episodes)
        chance = random.Random(f"{recipe.seed} {step} {first}")
        weighted = [pair for group in groups for pair in weighted_sequences(group, chance)]
        # TRL wants a row for each rollout. These cost next to nothing and change nothing.
        weighted += [(self._unused, 0.0)] * (len(questions) * recipe.group_size - len(weighted))
        self._weights, self._tokens = [weight for _, weight in weighted], sum(map(tokens_in_loss, groups))
        return {
            # With no prompt apart, TRL pads no sequence to the length of another's.
            "prompt_ids": [sequence.ids[:1] for sequence, _ in weighted],
            "completion_ids": [sequence.ids[1:] for sequence, _ in weighted],
            "env_mask": [sequence.mask[1:] for sequence, _ in weighted],
            "logprobs": None,
            "earned": [rollout.reward for group in groups for rollout in group],
        }

    def _play(self, episodes: list[list[Episode]]) -> list[list[Rollout]]:
        if not self._training.uses_cpu:
            return self._play_in_batches(episodes)
        recipe, player = self._training.recipe, self._player
        model, groups = self.accelerator.unwrap_model(self.model), []
        for group in episodes:
            sampler = SharingSampler(model, player.ends, recipe.temperature, recipe.reply_tokens)
            groups.append([player.play([episode], sampler)[0] for episode in group])
        return groups

    def _play_in_batches(self, episodes: list[list[Episode]]) -> list[list[Rollout]]:
        rollouts = iter(self._player.play([episode for group in episodes for episode in group], self._generate_batch))
        return [[next(rollouts) for _ in group] for group in episodes]

    def _generate_batch(self, prompts: list[list[int]]) -> list[list[int]]:
        """Sample one reply to each prompt, with vLLM if that is on."""
        return list(self._generate_single_turn(prompts, None, {}, 1)[0])

    def _take_up_history(self, step: int) -> None:
        """Tell the curriculum of the steps before a checkpoint, and forget those after it."""
        past = [group for group in read_log(self._log, Group) if group.step < step]
        self._curriculum.record(past)
        self.accelerator.wait_for_everyone()
        if self.accelerator.is_main_process:
            write_rows(self._log, past)
        self._has_history = True

    def _record(self, step: int, episodes: list[list[Episode]]) -> None:
        own = []
        for group in episodes:
            rewards = [episode.reward for episode in group if episode.reward]
            values, reasons = [each.value for each in rewards], [str(each.reason) for each in rewards]
            own.append(Group(step=step, task_id=group[0].question.task_id, rewards=values, reasons=reasons))
        groups = gather_object(own)
        self._curriculum.record(groups)
        for each in groups if self.accelerator.is_main_process else ():
            append_line(self._log, each.model_dump_json().encode())

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        device = self.accelerator.device
        # TRL's own baseline includes the rollout itself, and its divisor would miss the merged ones.
        batch["advantages"] = torch.tensor(self._weights, device=device)
        batch["num_items_in_batch"] = self.accelerator.gather(torch.tensor([self._tokens], device=device)).sum()
        return batch

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        is_given = inputs["tool_mask"] == 0

        def scoring_own_tokens(**arguments: Any) -> Any:
            # They are masked in the loss anyway. Without labels, the output layer is not run for them either.
            arguments["labels"][:, -is_given.size(1) :][is_given] = IGNORED
            return model(**arguments)

        return super()._compute_loss(scoring_own_tokens, inputs)


def _recorded_reward(earned: list[float | None], **others: Any) -> list[float | None]:
    return earned
