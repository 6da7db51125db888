"""`odr train`."""

import argparse
import os
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec

from pydantic import ValidationError

from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.core.errors import MissingExtraError, SetupError
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import count
from open_deep_research.models.base import TRANSFORMERS
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.recipe import Recipe


def synthesize(arguments: argparse.Namespace) -> int:
    settings, data = load_settings(**settings_in(arguments)), DataFolder(arguments.out.expanduser())
    wanted, difficulty, progress = arguments.questions, arguments.difficulty, _progress(arguments)
    if arguments.world is None:
        from open_deep_research.training.synthesis.synthesize import synthesize_from_documents

        if arguments.held_out:
            raise SetupError("--held-out is for --world. To test on documents, synthesize from other ones")
        data.claim({"docs": sorted(map(str, settings.docs)), "seed": arguments.seed})
        made = synthesize_from_documents(
            settings, wanted, data.path, seed=arguments.seed, difficulty=difficulty, on_progress=progress
        )
    else:
        from open_deep_research.training.world.synthesize import synthesize_world

        made = synthesize_world(arguments.world, wanted, held_out=arguments.held_out, difficulty=difficulty)
        data.claim({"world": arguments.world, "held_out": arguments.held_out})
    sizes = data.save(made, settings, arguments.seed, progress)
    if arguments.json:
        say_json({"folder": str(data.path), "rows": sizes})
    else:
        say("\n".join(f"{data.path / name}: {count(size, 'row')}" for name, size in sizes.items()))
    return 0


def train(arguments: argparse.Namespace) -> int:
    recipe, out = _recipe_in(arguments), arguments.out.expanduser()
    if not all(map(find_spec, ("trl", "peft", "accelerate", "torch"))):
        raise MissingExtraError(f"odr train {recipe.stage}", "train")
    if recipe.vllm and not find_spec("vllm"):
        raise SetupError("--vllm needs vLLM and a GPU: run `pip install vllm`, or leave the flag out")
    if recipe.stage == "grpo":
        from open_deep_research.training.grpo import grpo

        card = grpo(recipe, out, _progress(arguments), load_settings())
    else:
        from open_deep_research.training.supervised import pretrain, sft

        card = (sft if recipe.stage == "sft" else pretrain)(recipe, out, _progress(arguments))
    if os.environ.get("RANK", "0") != "0":
        return 0
    if arguments.json:
        say_json(card.model_dump(mode="json"))
    else:
        say(f"The model is in {out}, with its card and curves. Run it with --model-id transformers/{out}")
    return 0


def rollout(arguments: argparse.Namespace) -> int:
    from open_deep_research.training.rollouts import rollout

    scored = rollout(arguments.data, arguments.task, **settings_in(arguments))
    say_json(asdict(scored))
    return 0


def distill(arguments: argparse.Namespace) -> int:
    from open_deep_research.training.rollouts import with_named_models
    from open_deep_research.training.teacher import distill

    settings, data = with_named_models(None, settings_in(arguments)), DataFolder(arguments.data.expanduser())
    file, reasons = distill(data, settings, arguments.limit, arguments.concurrency, _progress(arguments))
    if arguments.json:
        say_json({"file": str(file), "runs": reasons})
    else:
        others = ", ".join(f"{number} {reason}" for reason, number in reasons.items() if reason != "right")
        say(f"{file} has the traces of {count(reasons['right'], 'run')}." + (f" Left out: {others}." if others else ""))
    return 0 if reasons["right"] else 1


def _recipe_in(arguments: argparse.Namespace) -> Recipe:
    given = {
        name: value for name, value in vars(arguments).items() if name in Recipe.model_fields and value is not None
    }
    given |= {"data": arguments.data.expanduser(), "base": arguments.base.removeprefix(TRANSFORMERS)}
    try:
        return Recipe(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        raise SetupError(f"--{flag} cannot be {problem['input']}: {problem['msg']}") from None


def _progress(arguments: argparse.Namespace) -> Callable[[str], None]:
    return (lambda line: None) if arguments.quiet else tell
