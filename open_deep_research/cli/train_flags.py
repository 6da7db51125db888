"""The flags of `odr train`."""

import argparse
from pathlib import Path
from typing import Any

from open_deep_research.cli.flags import add_command, add_limits, add_models, add_output, add_profile, whole_number


def add_training(commands: Any) -> None:
    train = commands.add_parser("train", help="make questions, and train a research model on them")
    steps = train.add_subparsers(required=True, metavar="COMMAND")
    _add_synthesize(steps)
    distill = _add_rollouts(steps, "distill", "add a teacher's right and well-cited runs to the traces")
    distill.add_argument("--concurrency", type=whole_number, default=4, metavar="N", help="runs at once (default: 4)")
    distill.add_argument("--limit", type=whole_number, metavar="N", help="only the first N questions")
    _add_stage(steps, "pretrain", "go on pre-training a model on facts and plans")
    sft = _add_stage(steps, "sft", "fine-tune a model on traces")
    add_profile(sft, "the traces to learn from (default: compact, or for exported runs as they look)")
    _add_grpo(steps)
    rollout = _add_rollouts(steps, "rollout", "run the agent on one question, and print its reward as JSON")
    rollout.add_argument("--task", required=True, metavar="ID", help="the task_id of the question")


def _add_synthesize(steps: Any) -> None:
    command = add_command(steps, "synthesize", "train:synthesize", "make questions with checked answers and evidence")
    source = command.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--docs", action="append", metavar="PATH", help="from these documents, with a model; repeatable"
    )
    source.add_argument("--world", type=int, metavar="SEED", help="from a fictional encyclopedia, with no model")
    command.add_argument("--questions", type=whole_number, required=True, metavar="N")
    command.add_argument("-o", "--output", dest="out", type=Path, required=True, metavar="DIR")
    command.add_argument(
        "--difficulty", type=whole_number, nargs="+", metavar="N", help="only these: look-ups, plus 1 if blurred"
    )
    command.add_argument("--held-out", action="store_true", help="a world with the names and wordings kept for tests")
    command.add_argument("--seed", type=int, default=0, metavar="N", help="for the walk through --docs (default: 0)")
    add_output(command)
    add_models(command)
    add_limits(command)


def _add_rollouts(steps: Any, name: str, summary: str) -> argparse.ArgumentParser:
    command = add_command(steps, name, f"train:{name}", summary)
    command.add_argument("data", type=Path, metavar="DIR", help="a folder that `odr train synthesize` wrote")
    command.add_argument("--solo", action="store_true", default=None, help="one agent with all the tools, not a team")
    add_output(command)
    add_models(command)
    add_limits(command)
    return command


def _add_stage(steps: Any, name: str, summary: str) -> argparse.ArgumentParser:
    command = add_command(steps, name, "train:train", summary)
    command.set_defaults(stage=name)
    command.add_argument("data", type=Path, metavar="DIR", help="a folder that `odr train synthesize` wrote")
    command.add_argument("--base", required=True, metavar="MODEL", help="a Hugging Face id or a folder")
    command.add_argument("-o", "--output", dest="out", type=Path, required=True, metavar="OUT", help="the new model")
    length = command.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=float, metavar="N", help="passes through the data (default: 1)")
    length.add_argument("--steps", type=whole_number, metavar="N", help="in place of --epochs")
    unit = "questions" if name == "grpo" else "rows"
    command.add_argument("--batch-size", type=whole_number, metavar="N", help=f"{unit} a step and process (default: 4)")
    command.add_argument("--learning-rate", type=float, metavar="RATE", help="default: by the stage and model's size")
    command.add_argument("--lora", type=whole_number, nargs="?", const=16, metavar="RANK", help="train only adapters")
    command.add_argument("--max-length", type=whole_number, metavar="TOKENS", help="of a sequence (default: 8192)")
    command.add_argument("--seed", type=int, metavar="N")
    command.add_argument("--quiet", action="store_true", help="show no progress")
    return command


def _add_grpo(steps: Any) -> None:
    grpo = _add_stage(steps, "grpo", "improve a model by reinforcement learning")
    grpo.add_argument("--profile", choices=["compact", "rounds"], help="default: the base model's, else compact")
    grpo.add_argument("--group-size", type=whole_number, metavar="N", help="rollouts of each question (default: 8)")
    grpo.add_argument("--round-steps", type=whole_number, metavar="N", help="steps between new questions (default: 10)")
    grpo.add_argument("--temperature", type=float, metavar="T", help="default: 1")
    grpo.add_argument("--reply-tokens", type=whole_number, metavar="N", help="the limit on a reply (default: 160)")
    grpo.add_argument("--vllm", action="store_true", default=None, help="sample with vLLM, on the same GPUs")
