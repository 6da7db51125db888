"""Continued pre-training and supervised fine-tuning, both with TRL's `SFTTrainer`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import datasets
from trl import SFTConfig, SFTTrainer

from open_deep_research.agents.prompts import prompt
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import COMPACT_PROFILES, Profile
from open_deep_research.core.text import count
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.model_folder import Card
from open_deep_research.training.recipe import Recipe
from open_deep_research.training.rows import Text, Trace, read_rows
from open_deep_research.training.stage import Tell, Training
from open_deep_research.training.tokens import TokenSequence, encode, end_of_turn, sequences_of

_PACKED_TOKENS = 512


def pretrain(recipe: Recipe, out: Path, tell: Tell) -> Card:
    """Train on every token of the texts, which are packed into sequences of equal length."""
    file = recipe.data if recipe.data.is_file() else DataFolder(recipe.data).texts
    texts = read_rows(file, Text)
    training = Training(recipe, [file], out, tell)
    if training.finished:
        return training.finished
    model, tokenizer = training.load()
    ids = [token for each in texts for token in (*encode(tokenizer, each.text), tokenizer.eos_token_id)]
    length = min(_PACKED_TOKENS, recipe.max_length)
    parts = (ids[start : start + length] for start in range(0, len(ids) - 1, length))
    return _fit(training, model, tokenizer, (TokenSequence(part, [1] * len(part)) for part in parts))


def sft(recipe: Recipe, out: Path, tell: Tell) -> Card:
    """Train on the model's own tokens in the traces of a data folder, or in a file of exported runs."""
    is_export, profile = recipe.data.is_file(), recipe.profile or "compact"
    data = DataFolder(recipe.data)
    files = [recipe.data] if is_export else [data.gold_traces(profile), data.teacher_traces(profile)]
    if not (files := [file for file in files if file.exists()]):
        command = "synthesize" if profile in COMPACT_PROFILES else f"distill --profile {profile}"
        raise SetupError(f"{recipe.data} holds no traces in the {profile} profile: `odr train {command}` writes them")
    traces = [trace for file in files for trace in read_rows(file, Trace)]
    if is_export and not recipe.profile:
        profile = _profile_of(traces)
    training = Training(recipe.model_copy(update={"profile": profile}), files, out, tell)
    if training.finished:
        return training.finished
    model, tokenizer = training.load()
    end = end_of_turn(tokenizer)
    return _fit(training, model, tokenizer, (each for trace in traces for each in sequences_of(trace, tokenizer, end)))


def _profile_of(traces: list[Trace]) -> Profile:
    """Return the profile that exported rows were made in, going by their system prompts."""
    openings = {trace.messages[0].get("content") for trace in traces}
    for profile in COMPACT_PROFILES:
        if openings == {prompt("compact/system", keeps_notes=profile == "rounds")}:
            return profile
    return "standard"


def _fit(training: Training, model: Any, tokenizer: Any, sequences: Iterable[TokenSequence]) -> Card:
    recipe, given = training.recipe, list(sequences)
    longest = training.longest_sequence(model)
    # A row that is cut would lose its answer, which comes last.
    kept = [each for each in given if len(each.ids) <= longest]
    if not kept:
        cause = f"every row is over {longest:,} tokens (--max-length)" if given else "it has no text or reply to learn"
        raise SetupError(f"There is nothing to train on in {recipe.data}: {cause}")
    if len(kept) < len(given):
        training.tell(f"Left out: {count(len(given) - len(kept), 'row')} of over {longest:,} tokens (--max-length)")
    tokens, own = sum(len(each.ids) for each in kept), sum(sum(each.mask) for each in kept)
    training.tell(
        f"Training on {count(len(kept), 'sequence')} with {tokens:,} tokens, of which {own:,} are in the loss"
    )
    rows = datasets.Dataset.from_list([{"input_ids": each.ids, "labels": each.labels} for each in kept])
    options = training.options(model, recipe.batch_size)
    config = SFTConfig(**options, max_length=None, dataset_kwargs={"skip_prepare_dataset": True})
    trainer = SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer, peft_config=training.adapters)
    return training.run(trainer, sequences=len(kept), tokens=tokens, tokens_in_loss=own)
