"""A data folder and a model's card in format 1. Never edit these samples: add newer ones."""

import shutil
from pathlib import Path

from open_deep_research import rollout
from open_deep_research.training.curriculum import Group
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.model_folder import ModelFolder, hashes_of
from open_deep_research.training.rows import Text, Trace, read_log, read_rows
from tests.support.training import rows_in, train

FIRST = Path(__file__).parent / "1-training"
DATA = DataFolder(FIRST / "data")


def test_questions_and_rows_open_whole():
    def holds_all(rows, file):
        stored = rows_in(file)
        return stored and [row.model_dump(include=set(stored[0])) for row in rows] == stored

    assert holds_all(DATA.load_questions(), DATA.questions)
    assert holds_all(read_rows(DATA.texts, Text), DATA.texts)
    for file in (DATA.gold_traces("compact"), DATA.gold_traces("rounds"), DATA.teacher_traces("compact")):
        assert holds_all(read_rows(file, Trace), file)


def test_a_model_that_learnt_these_traces_gets_the_same_prompts_and_the_full_reward(server):
    for profile in ("compact", "rounds"):
        rows = [row["messages"] for row in rows_in(DATA.gold_traces(profile))]
        turns = [row[: end + 1] for row in rows for end, each in enumerate(row) if each["role"] == "assistant"]
        server.prompts.clear()
        server.script(other=[turn[-1]["content"] for turn in turns])
        assert rollout(DATA.path, "q1", profile=profile, **server.settings()).reward == 1
        assert [prompt.body["messages"] for prompt in server.prompts] == [turn[:-1] for turn in turns]


def test_a_teacher_is_not_paid_again(server):
    data = DataFolder(Path(shutil.copytree(DATA.path, "data")))
    data.teacher_traces("compact").unlink()
    assert train("distill", data.path, "--model-id", "openai/teacher", "--api-base", f"{server.url}/v1") == 0
    assert rows_in(data.teacher_traces("compact")) == rows_in(DATA.teacher_traces("compact"))
    assert not server.prompts


def test_a_card_opens_with_its_earlier_stage_and_its_rollouts():
    card = ModelFolder(FIRST / "sharpened").load_card()
    assert (card.recipe.stage, card.recipe.group_size, card.results["profile"]) == ("grpo", 4, "compact")
    assert (card.earlier.recipe.stage, card.earlier.results["steps"]) == ("sft", 1)
    assert card.data == hashes_of([DATA.questions, DATA.corpus])
    groups = read_log(FIRST / "sharpened/rollouts.jsonl", Group)
    assert [(group.step, len(group.rewards)) for group in groups] == [(0, 4), (1, 4)]
