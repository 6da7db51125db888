"""The folder that a stage writes: checkpoints while it works, then the model with its card and curves."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import write_atomic
from open_deep_research.training.questions import FORMAT_VERSION
from open_deep_research.training.recipe import Recipe
from open_deep_research.training.rows import refuse_newer

_CURVES = {"loss": "Loss", "mean_token_accuracy": "Own tokens predicted", "reward": "Reward", "entropy": "Entropy"}


class Card(BaseModel):
    """What a model was trained from. It is written before the first step, so that a resume can be checked."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    data: dict[str, str]
    """The SHA-256 of each file, by its name."""
    base_weights: dict[str, str] = {}
    """Likewise, if the base is a folder."""
    processes: int = 1
    earlier: "Card | None" = None
    """The base model's card."""
    results: dict[str, float | int | str] = {}
    """Empty until the stage has finished."""


def hashes_of(files: Sequence[Path]) -> dict[str, str]:
    hashes = {}
    for path in files:
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self._card = path / "training.json"

    def load_card(self) -> Card | None:
        try:
            stored = json.loads(self._card.read_bytes())
            refuse_newer(self._card, stored["format_version"])
            return Card.model_validate(stored)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, KeyError, ValidationError):
            raise SetupError(f"{self._card} is no card of `odr train`: choose another folder") from None

    def check(self, card: Card) -> Card | None:
        """Return the card of the same training, if it was begun here. Refuse a folder that holds anything else."""
        if (stored := self.load_card()) is None:
            # A trainer makes its folder for checkpoints before the card is written.
            held = [*self.path.glob("[!.]*"), *self.checkpoints.glob("*")]
            if self.path.is_file() or any(each != self.checkpoints for each in held):
                raise SetupError(f"{self.path} is not an empty folder: choose another with -o")
            return None
        was, now = _choices(stored), _choices(card)
        changed = [name for name in now if was[name] != now[name]]
        if stored.base_weights and card.base_weights and stored.base_weights != card.base_weights:
            changed.append("version of its base")
        if changed:
            raise SetupError(f"{self.path} holds a training with another {changed[0]}: choose another folder with -o")
        return stored

    def save_card(self, card: Card) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomic(self._card, card.model_dump_json(indent=2).encode(), durable=True)

    def last_checkpoint(self) -> Path | None:
        """Return the newest checkpoint that was written to its end."""
        steps = [each.name.partition("-")[2] for each in self.checkpoints.glob("checkpoint-*")]
        for step in sorted(filter(str.isdecimal, steps), key=int, reverse=True):
            folder = self.checkpoints / f"checkpoint-{step}"
            with suppress(OSError, ValueError):
                json.loads((folder / "trainer_state.json").read_bytes())
                return folder
        return None

    def save_curves(self, history: list[dict[str, Any]], *, draws: bool) -> None:
        steps = [each for each in history if "loss" in each]
        write_atomic(self.path / "curves.jsonl", (json.dumps(each).encode() + b"\n" for each in steps))
        if draws and steps:
            _draw(steps, self.path / "curves.png")

    def finish(self, card: Card) -> None:
        write_atomic(self.path / "README.md", _as_markdown(card).encode())
        # The card says that the model is whole, so that must be on the disk first.
        for path in filter(Path.is_file, self.path.glob("[!.]*")):
            with path.open("r+b") as file:
                os.fsync(file)
        self.save_card(card)
        shutil.rmtree(self.checkpoints, ignore_errors=True)


def _choices(card: Card) -> dict[str, Any]:
    recipe = {name.replace("_", " "): value for name, value in card.recipe.model_dump(exclude={"data"}).items()}
    return recipe | {"data set": card.data, "number of processes": card.processes}


def _draw(steps: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    names = [name for name in _CURVES if name in steps[-1]]
    figure = Figure(figsize=(4 * len(names), 3), layout="constrained")
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        axes.plot([each["step"] for each in steps], [each.get(name) for each in steps], linewidth=1)
        axes.set(title=_CURVES[name], xlabel="Step")
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=120)


def _as_markdown(card: Card) -> str:
    profile = card.results.get("profile")
    lines = [
        "# A research model",
        "",
        "Open Deep Research trained this model. Run it with `odr ask QUESTION --model-id transformers/FOLDER`.",
        f"Behind a server, add `--profile {profile}`." if profile else "`odr train sft` will teach it a profile.",
        "The licences of its base model and its data apply to it.",
        "",
        "![The curves of its last stage](curves.png)",
    ]
    stage: Card | None = card
    while stage:
        facts = stage.recipe.model_dump(exclude_defaults=True, exclude={"stage", "data"}) | stage.results
        facts |= {f"SHA-256 of {name}": value for name, value in stage.data.items()}
        lines += ["", f"## {stage.recipe.stage}", "", "| Name | Value |", "|---|---|"]
        lines += [f"| {name} | `{value}` |" for name, value in facts.items()]
        stage = stage.earlier
    return "\n".join([*lines, "", "`training.json` has every setting.", ""])
