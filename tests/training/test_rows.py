"""The data folder, and the masks and advantages that are made from it."""

import json
import random

import pytest

from open_deep_research import SetupError
from open_deep_research.core.lines import append_line
from open_deep_research.evals.question_files import load_questions
from open_deep_research.training.advantages import Rollout, leave_one_out, tokens_in_loss, weighted_sequences
from open_deep_research.training.curriculum import Curriculum, Group
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.questions import Question
from open_deep_research.training.reward import reward_for
from open_deep_research.training.rows import Trace, read_log, read_rows
from open_deep_research.training.tokens import TokenSequence, end_of_turn, sequences_of
from tests.support.tiny_model import tiny_tokenizer
from tests.support.training import QUESTION, data_folder, rows_in, train


def test_a_world_gives_a_batch_file_a_corpus_and_a_trace_for_each_question(tmp_path, capsys):
    assert train("synthesize", "--world", 5, "--questions", 30, "-o", tmp_path / "world", "--json") == 0
    assert json.loads(capsys.readouterr().out)["rows"]["traces-compact.jsonl"] == 30
    written, tasks = (
        rows_in(tmp_path / "world/questions.jsonl"),
        load_questions(tmp_path / "world/questions.jsonl").tasks,
    )
    assert [(task.task_id, task.true_answer, task.level) for task in tasks] == [
        (row["task_id"], row["answer"], str(row["difficulty"])) for row in written
    ]
    styles = {row["style"] for row in rows_in(tmp_path / "world/pretraining.jsonl")}
    assert styles == {"open", "cloze", "choice", "check", "plan"}


def test_synthesis_overwrites_nothing_of_another_source(tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/corpus.jsonl").write_text("my own")
    assert train("synthesize", "--world", 5, "--questions", 3, "-o", tmp_path / "mine") == 2
    assert (tmp_path / "mine/corpus.jsonl").read_text() == "my own"
    assert [train("synthesize", "--world", seed, "--questions", 3, "-o", "w") for seed in (5, 5, 6)] == [0, 0, 2]
    assert "another source" in capsys.readouterr().err


def test_gold_traces_and_plans_follow_the_path(tmp_path):
    lost = QUESTION.model_copy(update={"evidence": [QUESTION.evidence[0].model_copy(update={"query": "painter"})]})
    data = data_folder(tmp_path, [QUESTION, lost])
    [trace] = rows_in(data.gold_traces("compact"))
    said = [message["content"] for message in trace["messages"] if message["role"] == "assistant"]
    assert said == ["search: Oru", "search: Lena Holt", "answer: Tarn [1][2]"]
    rounds = rows_in(data.gold_traces("rounds"))
    assert [len(row["messages"]) for row in rounds] == [3, 3, 3]
    assert rounds[1]["messages"][2]["content"] == "notes: Who built it? Lena Holt [1]\nsearch: Lena Holt"
    plan = next(row["text"] for row in rows_in(data.texts) if row["style"] == "plan")
    assert plan.endswith("Plan:\n1. Who built it?\n2. Where was #1 born?\nsearch: Oru")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_questions_and_rows_are_read_however_they_were_saved(tmp_path, encoding):
    data, trace = DataFolder(tmp_path), Trace(messages=_turns("Rules", "Orü?", "Yes"))
    own = '{"ID": 7, "Question": "When?", "answer": 1902, "answers": ["in 1902"]}'
    data.questions.write_bytes(f"{QUESTION.model_dump_json()}\r\n\r\n{own}".encode(encoding))
    data.corpus.write_bytes(f"{trace.model_dump_json()}\r\n\r\n".encode(encoding))
    wanted = Question(task_id="7", question="When?", answer="1902", other_answers=["in 1902"])
    assert data.load_questions() == [QUESTION, wanted]
    assert reward_for(wanted, "In 1902", [], 0).reason == "badly cited"
    assert read_rows(data.corpus, Trace) == [trace]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "Why?"}', "line 2: there is no answer"),
        ('{"question": "Why?", "answer": "So", "evidence": [{"quote": "So"}]}', "line 2: mend evidence.0.question"),
        ('{"question": "Why?", "answer": "So", "file": "a.pdf"}', "line 2: a training question has no attachment"),
        (QUESTION.model_dump_json(exclude={"question"}), "line 2: there is no question"),
        (QUESTION.model_dump_json(), "line 1 has the id 'q1' too"),
        (QUESTION.model_dump_json()[:40], "not valid JSON"),
        ('{"format_version": 2, "asks": "Why?"}', "newer release"),
    ],
)
def test_a_faulty_question_is_named(tmp_path, line, cause):
    (tmp_path / "questions.jsonl").write_text(f"{QUESTION.model_dump_json()}\n{line}")
    with pytest.raises(SetupError, match=cause):
        DataFolder(tmp_path).load_questions()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [{"from": "human"}, {"from": "gpt"}]}', "line 1: mend messages.0.role"),
        ('{"messages": [{"role": "user", "content": [1]}, {"role": "assistant"}]}', "mend messages.0.content"),
        ('{"messages": [{"role": "user"}, {"role": "assistant"}], "tools": [{}]}', "mend tools.0"),
        ('{"format_version":1,"messages":[{"role"', "line 1: mend the line"),
        ('{"format_version": 2, "turns": []}', "newer release"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, line, cause):
    (tmp_path / "rows.jsonl").write_text(line)
    with pytest.raises(SetupError, match=cause):
        read_rows(tmp_path / "rows.jsonl", Trace)


def test_a_log_opens_wherever_a_crash_tore_it(tmp_path):
    group, log = Group(step=0, task_id="Orü", rewards=[1, None], reasons=[]), tmp_path / "log"
    line = group.model_dump_json().encode()
    for torn in [*(line[:end] for end in range(len(line))), b"\0" * 9]:
        log.write_bytes(line + b"\n" + torn)
        assert read_log(log, Group) == [group]
        append_line(log, line)
        assert read_log(log, Group) == [group, group]


def _turns(*texts):
    roles = ["system", *["user", "assistant"] * len(texts)]
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def _split(sequence, tokenizer):
    own = [token for token in sequence.labels if token != -100]
    return tokenizer.decode(sequence.ids), tokenizer.decode(own)


@pytest.fixture(scope="module")
def smol():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def test_only_the_models_own_tokens_are_in_the_loss(smol):
    messages = _turns("Rules", "Earlier?", "given", "Where?", "search: Oru", "[1] A page", "answer: Tarn [1]")
    [sequence] = sequences_of(Trace(messages=messages, prompt_messages=4), smol, end_of_turn(smol))
    assert _split(sequence, smol)[1] == "search: Oru<|im_end|>answer: Tarn [1]<|im_end|>"
    assert sequence.ids == smol.apply_chat_template(messages)["input_ids"][:-1]


def test_a_tool_call_is_learnt_as_the_text_that_a_local_model_must_write(smol):
    function = {"name": "web_search", "arguments": {"query": "Orü"}}
    messages = [
        *_turns("Rules", "Where?"),
        {"role": "assistant", "content": "Looking.", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "content": "A page", "tool_call_id": "1"},
        {"role": "assistant", "content": "Tarn"},
    ]
    trace = Trace(messages=messages, tools=[{"function": {"name": "web_search"}}], prompt_messages=2)
    [sequence] = sequences_of(trace, smol, end_of_turn(smol))
    whole, own = _split(sequence, smol)
    assert own == 'Looking.\n{"name": "web_search", "arguments": {"query": "Orü"}}<|im_end|>Tarn<|im_end|>'
    assert "A page" in whole


def test_a_template_that_rewrites_earlier_replies_gives_a_sequence_for_each_reply():
    template = (
        "{% for m in messages %}<|start|>{{ m.content.split('</think>')[-1] }}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|start|>{% endif %}"
    )
    tokenizer = tiny_tokenizer(["a b"], template)
    trace = Trace(messages=_turns("S", "Q", "hm</think>a", "R", "b"), prompt_messages=2)
    first, second = (_split(each, tokenizer) for each in sequences_of(trace, tokenizer, end_of_turn(tokenizer)))
    assert first[1] == "hm</think>a<|end|>"
    assert second == (
        "<|start|>S<|end|><|start|>Q<|end|><|start|>a<|end|><|start|>R<|end|><|start|>b<|end|>",
        "b<|end|>",
    )


@pytest.mark.parametrize(
    ("rewards", "advantages"),
    [
        ([1, 0, 0, 0], [1, -1 / 3, -1 / 3, -1 / 3]),
        ([1, None, 0, 0.5], [0.75, 0, -0.75, 0]),
        ([1, None, None], [0, 0, 0]),
        ([0.8, 0.8, 0.8], [0, 0, 0]),
        ([None, None], [0, 0]),
    ],
)
def test_advantages_leave_one_out(rewards, advantages):
    assert leave_one_out(rewards) == pytest.approx(advantages)


def test_equal_rollouts_are_merged_and_cut_ones_count_for_nothing():
    good, bad, cut = (TokenSequence([1, last, last], [0, 1, 1]) for last in (2, 3, 4))
    group = [Rollout([good], 1), Rollout([good], 1), Rollout([bad, bad], 0), Rollout([cut], None)]
    assert weighted_sequences(group, random.Random(0)) == [(good, 1), (bad, -2)]
    assert tokens_in_loss(group) == 8


def test_questions_that_always_or_never_succeed_give_way_to_others():
    questions = [Question(task_id=str(number), question="?", answer="!") for number in range(40)]
    curriculum, rounds = Curriculum(questions, per_step=2, round_steps=2, seed=0), []
    for first in range(0, 8, 2):
        asked = {each.task_id: step for step in (first, first + 1) for each in curriculum.questions_for(step)}
        if not rounds:
            outcomes = dict(zip(asked, ([1, 0], [1, 1], [0, 0], [1, None]), strict=True))
        curriculum.record(
            Group(step=step, task_id=name, rewards=outcomes.get(name, [0, 0]), reasons=[])
            for name, step in asked.items()
        )
        rounds.append(set(asked))
    assert [len(each) for each in rounds] == [4] * 4
    assert [each & rounds[0] for each in rounds[1:]] == [{next(iter(outcomes))}] * 2 + [set()]
