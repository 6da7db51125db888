"""What the three stages share: loading, TRL's common options, progress, checkpoints and saving."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import torch
import transformers
import trl
from accelerate import PartialState
from filelock import FileLock, Timeout
from peft import LoraConfig

from open_deep_research import __version__
from open_deep_research.core import pretrained
from open_deep_research.core.errors import SetupError
from open_deep_research.models.in_process import PROFILE_KEY
from open_deep_research.training.model_folder import Card, ModelFolder, hashes_of
from open_deep_research.training.recipe import Recipe

Tell = Callable[[str], None]
CHECKPOINT_SECONDS = 180.0
_SHOWN = {"loss": "loss", "mean_token_accuracy": "accuracy", "reward": "reward"}


class Training:
    """One stage in one folder. `finished` is its card if there is nothing left to do."""

    def __init__(self, recipe: Recipe, files: Sequence[Path], out: Path, tell: Tell) -> None:
        self.recipe, self.folder = recipe, ModelFolder(out)
        self.profile = recipe.profile
        """The one that the new model will run in."""
        self.uses_cpu = torch.accelerator.current_accelerator(check_available=True) is None
        self.processes = PartialState(cpu=self.uses_cpu)
        self.tell: Tell = tell if self.processes.is_main_process else lambda line: None
        self._card = Card(
            recipe=recipe,
            data=hashes_of(files),
            base_weights=hashes_of(sorted(Path(recipe.base).glob("*.safetensors"))),
            processes=self.processes.num_processes,
            earlier=ModelFolder(Path(recipe.base)).load_card(),
        )
        stored = self.folder.check(self._card)
        self.finished = stored if stored and stored.results else None
        # No process may write to the folder while another still looks at it.
        self.processes.wait_for_everyone()

    def load(self) -> tuple[Any, Any]:
        """Return the base model and its tokenizer."""
        self.tell(f"Loading {self.recipe.base}")
        # TRL would report each training to its makers, and warn that its hook for rollouts may change.
        huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
        os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
        transformers.set_seed(self.recipe.seed)
        loaded = pretrained.load_for_training(self.recipe.base)
        # No token is new, and on a small model the embeddings' gradient would take a fifth of the memory and time.
        loaded.model.get_input_embeddings().requires_grad_(False)
        loaded.tokenizer.pad_token = loaded.tokenizer.pad_token or loaded.tokenizer.eos_token
        if self.uses_cpu:
            score_only_labelled_tokens()
        return loaded.model, loaded.tokenizer

    def longest_sequence(self, model: Any) -> int:
        """Return how many tokens both the recipe and the model's window allow."""
        most = self.recipe.max_length
        return min(most, getattr(model.config, "max_position_embeddings", most))

    def options(self, model: Any, sequences_a_step: int) -> dict[str, Any]:
        """Return the arguments that the configurations of all TRL's trainers take."""
        recipe = self.recipe
        has_bfloat16 = (
            pretrained.cpu_has_bfloat16() if self.uses_cpu else transformers.utils.is_torch_bf16_gpu_available()
        )
        return {
            "output_dir": str(self.folder.checkpoints),
            "use_cpu": self.uses_cpu,
            "bf16": has_bfloat16,
            "activation_checkpointing": not self.uses_cpu,
            # One sequence at a time needs no padding, and its memory does not depend on the batch.
            "per_device_train_batch_size": 1,
            "gradient_accumulation_steps": sequences_a_step,
            "num_train_epochs": recipe.epochs,
            "max_steps": recipe.steps or -1,
            "learning_rate": recipe.learning_rate_for(model.num_parameters()),
            "warmup_steps": 0.05,
            "seed": recipe.seed,
            "logging_steps": 1,
            "save_strategy": "no",
            "save_total_limit": 1,
            "report_to": "none",
            "disable_tqdm": True,
            "dataloader_pin_memory": not self.uses_cpu,
            "ddp_find_unused_parameters": False,
        }

    @property
    def adapters(self) -> Any:
        rank = self.recipe.lora
        return (
            LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
            if rank
            else None
        )

    def run(self, trainer: Any, **facts: float | int | str) -> Card:
        """Train from the last checkpoint, if there is one, and save the model."""
        folder, is_main = self.folder, self.processes.is_main_process
        lock = FileLock(folder.path / ".lock", timeout=0)
        try:
            if is_main:
                lock.acquire()
                # Another training may have come and gone while the model was loaded.
                folder.check(self._card)
                folder.save_card(self._card)
            self.processes.wait_for_everyone()
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.add_callback(_Progress(self))
            if checkpoint := folder.last_checkpoint():
                self.tell(f"Going on from {checkpoint.name}")
            trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
            return self._save(trainer, facts)
        except Timeout:
            raise SetupError(f"Another process is training in {folder.path}") from None
        finally:
            lock.release()

    def _save(self, trainer: Any, facts: dict[str, float | int | str]) -> Card:
        model, history = trainer.accelerator.unwrap_model(trainer.model), trainer.state.log_history
        steps = [each for each in history if "loss" in each]
        results = facts | {"steps": trainer.state.global_step, "learning_rate": trainer.args.learning_rate}
        results |= {"profile": self.profile} if self.profile else {}
        results |= {"seconds": round(sum(each.get("seconds", 0) for each in steps))}
        results |= {"odr": __version__, "trl": trl.__version__, "transformers": transformers.__version__}
        card = self._card.model_copy(update={"results": results})
        if self.processes.is_main_process:
            # Merged, so that any server can load the folder as it is.
            model = model.merge_and_unload() if self.recipe.lora else model
            model.config.use_cache = True
            if self.profile:
                setattr(model.config, PROFILE_KEY, self.profile)
            model.save_pretrained(self.folder.path)
            trainer.processing_class.save_pretrained(self.folder.path)
            self.folder.save_curves(history, draws=True)
            self.folder.finish(card)
        self.processes.wait_for_everyone()
        return card


class _Progress(transformers.TrainerCallback):
    def __init__(self, training: Training) -> None:
        self._training = training
        self._logged = self._saved = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        from accelerate.utils import broadcast_object_list

        # All the processes must agree, and their clocks do not.
        [is_due] = broadcast_object_list([time.monotonic() - self._saved >= CHECKPOINT_SECONDS])
        control.should_save = is_due and state.global_step < state.max_steps

    def on_save(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        self._saved = time.monotonic()
        if state.is_world_process_zero:
            self._training.folder.save_curves(state.log_history, draws=True)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **others: Any) -> None:
        if "loss" not in logs or not state.is_world_process_zero:
            return
        now = time.monotonic()
        state.log_history[-1]["seconds"], self._logged = round(now - self._logged, 2), now
        self._training.folder.save_curves(state.log_history, draws=False)
        recent = [each["seconds"] for each in state.log_history[-20:] if "seconds" in each]
        minutes = sum(recent) / len(recent) * (state.max_steps - state.global_step) / 60
        figures = ", ".join(f"{word} {logs[name]:.3f}" for name, word in _SHOWN.items() if logs.get(name) is not None)
        self._training.tell(f"Step {state.global_step} of {state.max_steps}: {figures}; {minutes:.0f} min left")


def score_only_labelled_tokens() -> None:
    """Make TRL skip the output layer for tokens without a label on a CPU too, as it does on a GPU.

    Nine tokens in ten are prompts and passages, and for a small model that layer is the dearest.
    """
    trl.trainer.utils._use_triton = lambda device: True
