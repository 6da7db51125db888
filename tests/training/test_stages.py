"""Every stage, for a few real steps on a tiny model."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from open_deep_research import ask
from open_deep_research.cli.main import main
from tests.support.tiny_model import save_tiny_model
from tests.support.training import QUESTION, data_folder, rows_in, train

GRPO = ("--batch-size", 1, "--group-size", 6, "--reply-tokens", 24, "--round-steps", 2, "--learning-rate", 1e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds `data`, a model of random weights in `base`, and in `unsure` one that ends rightly half of the time."""
    folder = tmp_path_factory.mktemp("stages")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ODR_HOME", str(folder / "home"))
        data = data_folder(folder / "data")
        [right] = rows_in(data.gold_traces("compact"))
        save_tiny_model(
            folder / "base", [message["content"] for message in right["messages"]] + ["system user assistant"]
        )
        wrong = right | {"messages": [*right["messages"][:-1], {"role": "assistant", "content": "answer: Oru [1][2]"}]}
        (folder / "mixed.jsonl").write_text(f"{json.dumps(right)}\n{json.dumps(wrong)}\n")
        learn = ("--steps", 80, "--learning-rate", 0.01, "--batch-size", 2)
        assert train("sft", folder / "mixed.jsonl", "--base", folder / "base", "-o", folder / "unsure", *learn) == 0
    return folder


def weights(model):
    return torch.cat([tensor.flatten() for _, tensor in sorted(load_file(model / "model.safetensors").items())])


def loaded(folder):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def own_log_probability(model, sequence):
    """Worked out from whole logits, with no part of the trainers."""
    ids = torch.tensor(sequence.ids)
    each = model(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])[:, 0]
    return (each * torch.tensor(sequence.mask[1:])).sum()


def gold_sequence(folder, tokenizer):
    from open_deep_research.training.rows import Trace, read_rows
    from open_deep_research.training.tokens import sequences_of

    [trace] = read_rows(folder / "data/traces-compact.jsonl", Trace)
    return sequences_of(trace, tokenizer, tokenizer.eos_token_id)[0]


@pytest.mark.parametrize("profile", ["compact", "rounds"])
def test_a_pretrained_and_fine_tuned_model_answers_in_its_own_profile(folder, tmp_path, profile, capsys):
    data, first, second = folder / "data", tmp_path / "first", tmp_path / "second"
    assert train("pretrain", data, "--base", folder / "base", "-o", first, "--steps", 3, "--learning-rate", 0.003) == 0
    losses = [row["loss"] for row in rows_in(first / "curves.jsonl")]
    assert len(losses) == 3
    assert losses[-1] < losses[0]
    learn = ("--steps", 100, "--learning-rate", 0.01, "--profile", profile)
    assert train("sft", data, "--base", first, "-o", second, *learn) == 0
    assert "Step 100 of 100: loss 0.0" in capsys.readouterr().err

    result = ask(QUESTION.question, docs=data / "corpus.jsonl", model_id=f"transformers/{second}")
    assert (result.answer, result.usage.model_calls, result.warnings) == ("Tarn", 3, [])
    assert [citation.title for citation in result.citations] == ["Oru Bridge", "Lena Holt"]
    card = json.loads((second / "training.json").read_text())
    assert (card["earlier"]["recipe"]["stage"], list(card["data"])) == ("pretrain", [f"traces-{profile}.jsonl"])
    assert f"--profile {profile}" in (second / "README.md").read_text()
    assert (second / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert not (second / "checkpoints").exists()


def test_score_compares_a_trained_model_with_its_base(folder, tmp_path, capsys):
    data, learn = folder / "data", ("--steps", 30, "--learning-rate", 0.003)
    assert train("sft", data, "--base", folder / "unsure", "-o", tmp_path / "sure", *learn) == 0
    for name, model in (("base", folder / "base"), ("sure", tmp_path / "sure")):
        same = ["--docs", str(data / "corpus.jsonl"), "--solo", "--profile", "compact", "--max-reply-tokens", "24"]
        main(["batch", str(data / "questions.jsonl"), *same, "--model-id", f"transformers/{model}", "--run-name", name])
    capsys.readouterr()
    assert main(["score", "output/batch/base.jsonl", "output/batch/sure.jsonl", "--json"]) == 0
    [comparison] = json.loads(capsys.readouterr().out)["comparisons"]
    assert (comparison["only_first"], comparison["only_second"]) == (0, 1)


def test_the_first_loss_is_the_mean_over_the_models_own_tokens(folder):
    from open_deep_research.training.rows import Trace, read_rows
    from open_deep_research.training.tokens import sequences_of

    model, tokenizer = loaded(folder / "base")
    traces = read_rows(folder / "mixed.jsonl", Trace)
    sequences = [sequences_of(trace, tokenizer, tokenizer.eos_token_id)[0] for trace in traces]
    expected = -sum(own_log_probability(model, each) for each in sequences) / sum(sum(each.mask) for each in sequences)
    assert rows_in(folder / "unsure/curves.jsonl")[0]["loss"] == pytest.approx(expected.item(), rel=1e-2)


def test_the_gradient_is_that_of_a_token_level_loss_with_a_leave_one_out_baseline(folder, tmp_path, monkeypatch):
    from open_deep_research.core import pretrained
    from open_deep_research.training.grpo import Trainer

    played, play = [], Trainer._play
    monkeypatch.setattr(pretrained, "cpu_has_bfloat16", lambda: False)
    monkeypatch.setattr(Trainer, "_play", lambda *arguments: played.extend(play(*arguments)) or played)
    options = (*GRPO, "--group-size", 12, "--steps", 1, "--temperature", 1)
    assert train("grpo", folder / "data", "--base", folder / "unsure", "-o", tmp_path / "out", *options) == 0

    scored = [each for each in played[0] if each.reward is not None]
    assert {each.reward for each in scored} >= {0, 1}
    model, _ = loaded(folder / "unsure")
    model.get_input_embeddings().requires_grad_(False)
    total, loss = sum(each.reward for each in scored), 0
    for each in scored:
        advantage = each.reward - (total - each.reward) / (len(scored) - 1)
        loss -= advantage * own_log_probability(model, each.sequences[0])
    (loss / sum(sum(each.sequences[0].mask) for each in scored)).backward()
    norm = torch.cat([each.grad.flatten() for each in model.parameters() if each.grad is not None]).norm()
    [logged] = rows_in(tmp_path / "out/curves.jsonl")
    assert logged["grad_norm"] == pytest.approx(norm.item(), rel=1e-3)
    assert logged["reward"] == pytest.approx(total / len(scored))


@pytest.mark.parametrize("in_batches", [False, True])
def test_grpo_makes_the_right_answer_likelier(folder, tmp_path, monkeypatch, in_batches):
    from open_deep_research.training.grpo import Trainer

    if in_batches:
        # As on a GPU.
        monkeypatch.setattr(Trainer, "_play", Trainer._play_in_batches)
    options = (*GRPO, "--steps", 6, "--lora", 4, "--learning-rate", 1e-3) if in_batches else (*GRPO, "--steps", 6)
    assert train("grpo", folder / "data", "--base", folder / "unsure", "-o", tmp_path / "out", *options) == 0
    (before, tokenizer), (after, _) = loaded(folder / "unsure"), loaded(tmp_path / "out")
    gold = gold_sequence(folder, tokenizer)
    assert own_log_probability(after, gold) > own_log_probability(before, gold) + 0.01
    assert after.config.odr_profile == "compact"
    assert [row["step"] for row in rows_in(tmp_path / "out/rollouts.jsonl")] == list(range(6))


def test_shared_sampling_gives_the_models_own_distribution(folder):
    from open_deep_research.training.sampling import SharingSampler

    model, _ = loaded(folder / "unsure")
    sampler = SharingSampler(model, frozenset(), temperature=0.7, reply_tokens=1)
    for ids in ([5, 6, 7], [5, 6, 7, 8], [5, 9, 9, 9], [5], [4, 6], [5, 6, 7], [5, 6]):
        expected = (model(torch.tensor([ids])).logits[0, -1] / 0.7).softmax(-1)
        assert torch.allclose(sampler.distribution(ids), expected, atol=1e-5)


@pytest.mark.parametrize("stage", ["pretrain", "sft", "grpo"])
def test_an_interrupted_stage_resumes_to_the_same_weights(folder, tmp_path, monkeypatch, capsys, stage):
    from open_deep_research.cli import train as command
    from open_deep_research.training import stage as shared

    def run(out):
        more = GRPO if stage == "grpo" else ()
        return train(stage, folder / "data", "--base", folder / "unsure", "-o", tmp_path / out, "--steps", 5, *more)

    def break_down(line):
        if line.startswith("Step 4"):
            raise MemoryError

    assert run("whole") == 0
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(shared, "CHECKPOINT_SECONDS", 0)
        patch.setattr(command, "tell", break_down)
        run("broken")
    for name in ("checkpoint-4", "checkpoint-2 copy"):
        (tmp_path / "broken/checkpoints" / name).mkdir()
    capsys.readouterr()
    assert run("broken") == 0
    assert "Going on from checkpoint-3" in capsys.readouterr().err
    assert torch.allclose(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=1e-6)
    assert [row["step"] for row in rows_in(tmp_path / "broken/curves.jsonl")] == [1, 2, 3, 4, 5]
    if stage == "grpo":
        assert rows_in(tmp_path / "broken/rollouts.jsonl") == rows_in(tmp_path / "whole/rollouts.jsonl")
    assert run("broken") == 0
    assert "Step" not in capsys.readouterr().err


@pytest.mark.parametrize("moment", ["save_card", "finish"])
def test_a_stage_that_dies_just_before_it_writes_its_card_can_be_run_again(folder, tmp_path, monkeypatch, moment):
    from open_deep_research.training.model_folder import ModelFolder

    def break_down(*arguments):
        raise MemoryError

    command = ("sft", folder / "data", "--base", folder / "unsure", "-o", tmp_path, "--steps", 2)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(ModelFolder, moment, break_down)
        train(*command)
    assert train(*command) == 0
    assert json.loads((tmp_path / "training.json").read_text())["results"]["steps"] == 2


def test_a_base_that_was_trained_anew_is_noticed(folder, tmp_path, capsys):
    base = shutil.copytree(folder / "unsure", tmp_path / "base")
    command = ("sft", folder / "data", "--base", base, "-o", tmp_path / "out", "--steps", 1)
    assert train(*command) == 0
    shutil.copy(folder / "base/model.safetensors", base)
    assert train(*command) == 2
    assert "another version of its base" in capsys.readouterr().err


def test_a_stage_turns_telemetry_off_before_trl_reports(folder, tmp_path, monkeypatch):
    from huggingface_hub import constants

    was_off = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(
        "trl.trainer.base_trainer.send_telemetry", lambda *_, **__: was_off.append(constants.HF_HUB_DISABLE_TELEMETRY)
    )
    assert train("pretrain", folder / "data", "--base", folder / "base", "-o", tmp_path, "--steps", 1) == 0
    assert was_off == [True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("sft", "data", "--base", "base", "-o", "unsure"), "holds a training with another"),
        (("sft", "data", "--base", "base", "-o", "data"), "is not an empty folder"),
        (("sft", "data", "--base", "base", "-o", "new", "--max-length", 9), "every row is over 9 tokens"),
        (("sft", "data", "--base", "base", "-o", "new", "--profile", "guided"), "odr train distill --profile guided"),
        (("sft", "data", "--base", "base", "-o", "new", "--epochs", 0), "--epochs cannot be 0"),
        (("sft", "data", "--base", "data", "-o", "new"), "holds no model"),
        (("grpo", "data", "--base", "base", "-o", "new", "--max-length", 99), "lower --reply-tokens"),
        (("grpo", "mixed.jsonl", "--base", "base", "-o", "new"), "odr train synthesize"),
        (("grpo", "nowhere", "--base", "base", "-o", "new"), "odr train synthesize"),
        (("grpo", "data", "--base", "base", "-o", "new", "--group-size", 1), "--group-size cannot be 1"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(folder, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(folder)
    assert train(*arguments) == 2
    assert cause in capsys.readouterr().err
    assert not (folder / "new").exists()


def launch(monkeypatch, *command):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    options = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", port]
    arguments = [sys.executable, "-m", "accelerate.commands.launch", *options, *command]
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-5000:]
    return done


def test_two_processes_make_the_update_that_one_makes_from_both_their_rows(folder, tmp_path, monkeypatch):
    # Their replies differ in length, so a mean of each process's mean would be another.
    rows = rows_in(folder / "data/traces-rounds.jsonl")[:2]
    (tmp_path / "two.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = ("sft", tmp_path / "two.jsonl", "--base", folder / "unsure", "--steps", 2)
    both = ("-o", tmp_path / "both", "--batch-size", 1, "--json")
    done = launch(monkeypatch, "-m", "open_deep_research", "train", *command, *both)
    card = json.loads(done.stdout)
    assert (card["processes"], card["results"]["steps"], card["results"]["profile"]) == (2, 2, "rounds")
    assert done.stderr.count("Step 2 of 2") == 1
    assert train(*command, "-o", tmp_path / "one", "--batch-size", 2) == 0
    for shared, alone in zip(*(rows_in(tmp_path / name / "curves.jsonl") for name in ("both", "one")), strict=True):
        assert (shared["loss"], shared["grad_norm"]) == pytest.approx((alone["loss"], alone["grad_norm"]), rel=1e-2)


def test_two_processes_resume_every_stage_to_the_same_weights(folder, tmp_path, monkeypatch):
    stages = {"pretrain": ("--max-length", 32), "sft": ("--profile", "rounds", "--lora", 4), "grpo": GRPO}
    commands = [
        [stage, folder / "data", "--base", folder / "unsure", "--steps", 4, *more, "-o", tmp_path / stage]
        for stage, more in stages.items()
    ]
    done = launch(monkeypatch, Path(__file__).with_name("resume_together.py"), json.dumps(commands, default=str))
    assert done.stderr.count("Going on from checkpoint-2") == len(stages)
    for stage in stages:
        whole, resumed = weights(tmp_path / stage), weights(tmp_path / f"{stage}-resumed")
        assert torch.allclose(resumed, whole, atol=1e-6), stage
        assert not torch.equal(whole, weights(folder / "unsure")), stage
    groups = rows_in(tmp_path / "grpo-resumed/rollouts.jsonl")
    assert groups == rows_in(tmp_path / "grpo/rollouts.jsonl")
    assert [group["step"] for group in groups] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert [group["rewards"] for group in groups[::2]] != [group["rewards"] for group in groups[1::2]]
