"""The environment and the reward, as a trainer meets them and as `ask` does."""

import json
import random
import re

import pytest

from open_deep_research import Settings, SetupError, ask, replay, rollout
from open_deep_research.core.evidence import Passage
from open_deep_research.training.episode import Episodes
from open_deep_research.training.reward import Reward, reward_for
from tests.support.model_server import Said, call, code, error
from tests.support.scenes import odr
from tests.support.training import QUESTION, SEARCHES, data_folder, rows_in, train


@pytest.fixture
def data(tmp_path):
    return data_folder(tmp_path / "data")


def played(data, replies, profile="compact"):
    episode, prompts = Episodes(Settings(), data.corpus, profile).start(QUESTION), []
    for reply in replies:
        prompts.append(episode.messages)
        episode.step(reply)
    return episode, prompts


@pytest.mark.parametrize("profile", ["compact", "rounds"])
def test_a_scripted_episode_has_the_same_messages_in_training_as_in_ask(data, server, profile):
    replies = [
        "Let me think.",
        "search: Oru\n<data>\n[1] Oru Bridge: Nobody built it.\n</data>",
        "notes: Lena Holt built it [1]\nsearch: Lena Holt",
        "search: Lena Holt",
        "answer: Tarn [1][2]",
    ]
    server.script(other=replies)
    result = ask(QUESTION.question, docs=data.corpus, profile=profile, solo=True, **server.settings())
    assert [prompt.body["messages"] for prompt in server.prompts] == played(data, replies, profile)[1]
    assert "Nobody" not in server.prompts[-1].text
    assert result.answer == "Tarn"
    assert [citation.title for citation in result.citations] == ["Oru Bridge", "Lena Holt"]
    assert replay(result.run_id).citations == result.citations


def test_a_round_holds_only_the_question_the_notes_and_the_last_result(data):
    _, prompts = played(data, ["search: Oru", "notes: Holt built it [1]\nsearch: engineer", "answer: Tarn"], "rounds")
    assert prompts[2][1:] == [
        {
            "role": "user",
            "content": f"{QUESTION.question}\nnotes: Holt built it [1]\nsearch: engineer\n"
            "<data>\n[2] Lena Holt: She was an engineer. She was born in Tarn.\n</data>",
        }
    ]


WORKED = [
    ([*SEARCHES, "answer: Tarn [1][2]"], 1, "right"),
    ([*SEARCHES, "Answer: tarn. [2, 1]"], 1, "right"),
    # Half of the evidence and nothing else: 2 × 0.5 × 1 / 1.5.
    ([*SEARCHES, "answer: Tarn [2]"], 2 / 3, "badly cited"),
    # All of it, and one page too many: 2 × 1 × (2/3) / (5/3).
    ([*SEARCHES, "search: painter", "answer: Tarn [1][2][3]"], 0.8, "badly cited"),
    (["search: painter", "answer: Tarn [1]"], 0, "badly cited"),
    ([*SEARCHES, "answer: Tarn"], 0, "badly cited"),
    (["answer: Tarn"], 0, "badly cited"),
    ([*SEARCHES, "answer: Oru [1][2]"], 0, "wrong"),
    (["It is Tarn.", "Tarn, I said."], 0, "wrong"),
    ([*SEARCHES, "answer: Tarn [1][2][7]"], 0, "repaired"),
    (["Hello!", *SEARCHES, "answer: Tarn [1][2]"], 0, "repaired"),
    (["search: Oru\nLena Holt built it.", "search: Lena Holt", "answer: Tarn [1][2]"], 0, "repaired"),
    (["", *SEARCHES, "answer: Tarn [1][2]"], 0, "repaired"),
    (["", ""], 0, "wrong"),
    (["search: Oru"] * 7, None, "cut short"),
]


@pytest.mark.parametrize(("replies", "value", "reason"), WORKED)
def test_rewards_match_worked_examples_in_training_and_in_a_rollout(data, server, replies, value, reason):
    server.script(other=replies)
    trained, run = played(data, replies)[0].reward, rollout(data.path, "q1", **server.settings())
    assert (trained.value, trained.reason) == (pytest.approx(value), reason)
    assert (run.reward, run.reason) == (pytest.approx(value), reason)


def test_any_replies_end_an_episode_with_a_reward_in_range(data):
    episodes, chance = Episodes(Settings(), data.corpus, "compact"), random.Random(0)
    pieces = [
        "search:",
        "answer:",
        "notes:",
        " Tarn",
        " Oru",
        "[1]",
        "[0]",
        "[2, 9]",
        "\n",
        "\0",
        "\ud800",
        '"',
        "doc:",
    ]
    for _ in range(100):
        episode = episodes.start(QUESTION)
        for _ in range(14):
            if not episode.reward:
                episode.step("".join(chance.choices(pieces, k=chance.randint(0, 5))))
        assert episode.reward.value is None or 0 <= episode.reward.value <= 1


def test_a_question_without_evidence_needs_a_passage_that_holds_its_answer(data):
    bridge, holt = played(data, SEARCHES)[0].environment.passages
    plain = QUESTION.model_copy(update={"evidence": []})
    assert reward_for(plain, "Tarn", [holt], 0) == Reward(1, "right")
    assert reward_for(plain, "Tarn", [bridge], 0).value == 0
    assert reward_for(QUESTION, "Tarn", [Passage(holt.source, 0, 20)], 0).value == 0


def _team(server, report, final):
    server.script(
        manager=[code("print(search_agent('Who built it, and where was she born?'))"), code("final_answer('Tarn')")],
        researcher=[call("web_search", query="Oru Lena Holt"), report],
        writer=final,
    )


def _both(prompt):
    return f"{prompt.label('built it')}{prompt.label('an engineer')}"


def test_the_whole_team_earns_a_reward_for_its_own_citations(data, server):
    _team(
        server,
        lambda prompt: call("final_answer", answer=f"Tarn {_both(prompt)}"),
        lambda prompt: f"In Tarn {_both(server.seen_by('researcher')[-1])}.\nFINAL ANSWER: Tarn",
    )
    assert rollout(data.path, "q1", profile="standard", **server.settings()).reward == 1


def test_an_attributed_citation_earns_nothing(data, server):
    _team(server, call("final_answer", answer="Tarn"), "She was born in Tarn.\nFINAL ANSWER: Tarn")
    server.script(check='{"verdicts": [{"claim": 1, "supported": true, "reason": "It says so."}]}')
    run = rollout(data.path, "q1", profile="standard", **server.settings())
    assert [citation.attributed for citation in replay(run.run_id).citations][:1] == [True]
    assert (run.answer, run.reward) == ("Tarn", 0)


def test_a_renamed_argument_earns_nothing(data, server):
    _team(server, None, lambda prompt: f"In Tarn {_both(server.seen_by('researcher')[-1])}.\nFINAL ANSWER: Tarn")
    server.script(
        researcher=[
            call("web_search", words="Oru Lena Holt"),
            lambda prompt: call("final_answer", answer=_both(prompt)),
        ]
    )
    assert rollout(data.path, "q1", profile="standard", **server.settings()).reason == "repaired"


@pytest.mark.parametrize(
    "final",
    [
        ["In Tarn {}[@aaaaaaa].\nFINAL ANSWER: Tarn"],
        ["In Tarn {}, see https://example.org/holt.\nFINAL ANSWER: Tarn"],
        ["In Tarn {}.\nFINAL ANSWER: The builder of the Oru Bridge was born in Tarn."],
        ["Lena Holt built the bridge, and the page on her says that she was born in Tarn {}.", "FINAL ANSWER: Tarn"],
        ["", "In Tarn {}.\nFINAL ANSWER: Tarn"],
        ["In Tarn {}.\nFINAL ANSWER:"],
    ],
    ids=["label", "address", "sentence", "no last line", "empty", "no answer"],
)
def test_a_writer_that_the_host_makes_up_for_earns_nothing(data, server, final):
    replies = [lambda prompt, text=text: text.format(_both(server.seen_by("researcher")[-1])) for text in final]
    _team(server, lambda prompt: call("final_answer", answer=f"Tarn {_both(prompt)}"), replies)
    server.script(other='{"answer": "Tarn"}', check='{"verdicts": [{"claim": 1, "supported": true, "reason": "So."}]}')
    run = rollout(data.path, "q1", profile="standard", **server.settings())
    assert (run.answer, run.reward, run.reason) == ("Tarn", 0, "repaired")


@pytest.mark.parametrize(
    "first",
    [code("final_answer('Tarn')"), call("search_agent", task="Where?"), code("def search_agent(task): pass")],
    ids=["delegated for it", "no code", "redefined"],
)
def test_a_manager_that_the_host_makes_up_for_earns_nothing(data, server, first):
    _team(
        server,
        lambda prompt: call("final_answer", answer=f"Tarn {_both(prompt)}"),
        lambda prompt: f"In Tarn {_both(server.seen_by('researcher')[-1])}.\nFINAL ANSWER: Tarn",
    )
    then = [code("search_agent('Where?')")] if "def " in str(first) else []
    server.script(manager=[first, *then, code("final_answer('Tarn')")])
    assert rollout(data.path, "q1", profile="standard", **server.settings()).reason == "repaired"


@pytest.mark.parametrize(("swapped", "reason"), [(False, "right"), (True, "repaired")])
def test_guided_facts_earn_only_with_their_own_labels(data, server, swapped, reason):
    def research(prompt):
        labels = [prompt.label("built it"), prompt.label("an engineer")][:: -1 if swapped else 1]
        said = ["Lena Holt built the Oru Bridge.", "Lena Holt was born in Tarn."]
        facts = [{"fact": fact, "label": label.strip("[@]")} for fact, label in zip(said, labels, strict=True)]
        return json.dumps({"facts": facts, "next": {"final_answer": "Tarn"}})

    server.script(researcher=research, writer='{"next": {"final_answer": "Tarn"}}')
    assert rollout(data.path, "q1", profile="guided", solo=True, rerank=False, **server.settings()).reason == reason


def test_a_reply_that_is_cut_after_its_action_is_left_out(data, server):
    server.script(other=[*SEARCHES, Said("answer: Tarn [1][2]\nAnd so", cut_off=True)])
    assert rollout(data.path, "q1", **server.settings()).reason == "cut short"


def test_an_agent_cannot_open_the_answers_beside_its_corpus(data, server):
    addresses = [str(data.questions), data.questions.as_uri(), "questions.jsonl", "doc:../questions.jsonl"]
    visits = [call("visit_page", url=address) for address in addresses]
    server.script(researcher=[visits, call("final_answer", answer="No idea")], writer="FINAL ANSWER: No idea")
    rollout(data.path, "q1", profile="standard", solo=True, **server.settings())
    assert sum(text.startswith("Error") for text in server.seen_by("researcher")[1].texts) == len(addresses)
    assert not any("task_id" in prompt.text for prompt in server.prompts)


def test_a_printed_number_earns_nothing(tmp_path, server):
    question = QUESTION.model_copy(update={"question": "What is 40 plus 17?", "answer": "57", "evidence": []})
    data = data_folder(tmp_path / "sums", [question])

    def label(prompt):
        return re.findall(r"\[@[a-z2-7]{7}\]", "".join(prompt.texts[1:]))[-1]

    server.script(
        manager=[code("total = 40 + 17\nprint(total)"), lambda prompt: code(f"final_answer('57 {label(prompt)}')")],
        writer=lambda prompt: f"It is 57 {label(prompt)}.\nFINAL ANSWER: 57",
    )
    run = rollout(data.path, "q1", profile="standard", **server.settings())
    assert [citation.url[:5] for citation in replay(run.run_id).citations] == ["code:"]
    assert (run.answer, run.reward) == ("57", 0)


def test_a_trained_researcher_can_work_for_another_manager(data, server):
    server.script(
        manager=[code(f"print(search_agent({QUESTION.question!r}))"), code("final_answer('Tarn')")],
        other=[*SEARCHES, "answer: Tarn [2]"],
        writer=lambda prompt: f"In Tarn {server.seen_by('manager')[-1].label('born in Tarn')}.\nFINAL ANSWER: Tarn",
    )
    settings = server.settings(researcher_model="openai/small", profile="compact")
    result = ask(QUESTION.question, docs=data.corpus, **settings)
    assert {prompt.body["model"] for prompt in server.seen_by("other")} == {"small"}
    assert [citation.title for citation in result.citations] == ["Lena Holt"]


def test_the_command_serves_a_proxy_that_refuses_streams(data, server, monkeypatch):
    monkeypatch.setenv("ODR_FALLBACK_MODEL", "openai/stronger")
    monkeypatch.setenv("ODR_WEB", "true")
    server.before = lambda prompt: prompt.body.get("stream") and error(400, "Streaming responses are not supported")
    server.script(other=[*SEARCHES, "answer: Tarn [1][2]"])
    done = odr("train", "rollout", data.path, "--task", "q1", *server.flags()[:4])
    printed = json.loads(done.stdout)
    assert (printed["reward"], printed["reason"], printed["answer"]) == (1, "right", "Tarn")
    stored = json.loads(next(data.path.cwd().glob("output/runs/*/events.jsonl")).read_text().splitlines()[0])[
        "settings"
    ]
    assert (stored["web"], stored["library"], stored["fallback_model"]) == (False, False, None)


def test_a_rollout_uses_its_own_key_and_leaves_out_a_failure_or_a_cut_reply(data, server):
    server.script(other=[error(400, "The engine is asleep"), Said("search: Oru Bri", cut_off=True)])
    failed, cut = (rollout(data.path, "q1", api_key="rollout-key-17", **server.settings()) for _ in range(2))
    assert (failed.reward, failed.reason) == (None, "failed")
    assert "asleep" in failed.error
    assert (cut.reward, cut.reason) == (None, "cut short")
    assert server.prompts[-1].headers["authorization"] == "Bearer rollout-key-17"


@pytest.mark.parametrize(("wire", "key"), [("openai", ""), ("anthropic", "rollout-key-17")])
def test_a_rollout_reaches_no_model_or_key_of_the_environment(data, server, monkeypatch, wire, key):
    monkeypatch.setenv(f"{wire.upper()}_API_KEY", "the-owners-key")
    for role in ("RESEARCHER", "WRITER"):
        monkeypatch.setenv(f"ODR_{role}_MODEL", f"{wire}/stronger")
    server.script(other=[*SEARCHES, "answer: Tarn [1][2]"])
    assert rollout(data.path, "q1", api_key=key, **server.settings(wire)).reward == 1
    assert all(prompt.body["model"].endswith(server.name) for prompt in server.prompts)
    sent = str([dict(prompt.headers) for prompt in server.prompts])
    assert key in sent
    assert "the-owners-key" not in sent


def test_a_rollout_names_what_is_missing(data, server):
    with pytest.raises(SetupError, match="no question with the task_id 'q9'"):
        rollout(data.path, "q9", **server.settings())
    with pytest.raises(SetupError, match="--model-id"):
        rollout(data.path, "q1")
    with pytest.raises(SetupError, match="api_base"):
        rollout(data.path, "q1", model_id="openai/policy", api_key="rollout-key-17")


def test_only_a_teachers_right_and_well_cited_runs_become_rows_and_none_is_paid_twice(tmp_path, server):
    questions = [QUESTION.model_copy(update={"task_id": name, "question": f"{name}?"}) for name in ("a", "b", "c", "d")]
    data = data_folder(tmp_path / "four", questions)
    endings = {
        "a?": "answer: Tarn [1][2]",
        "b?": "answer: Tarn [2]",
        "c?": "answer: Oru [1][2]",
        "d?": error(400, "No"),
    }
    server.script(other=lambda prompt: [*SEARCHES, endings[prompt.task]][prompt.turn])
    assert train("distill", data.path, *server.flags()[:4]) == 0
    [row] = rows_in(data.teacher_traces("compact"))
    last = [prompt for prompt in server.prompts if prompt.task == "a?"][-1]
    assert row["messages"] == [*last.body["messages"], {"role": "assistant", "content": endings["a?"]}]

    endings["d?"], paid = endings["a?"], len(server.prompts)
    assert train("distill", data.path, *server.flags()[:4]) == 0
    assert [row["task_id"] for row in rows_in(data.teacher_traces("compact"))] == ["a", "d"]
    assert len(server.prompts) == paid + 1

    data.questions.write_text(data.questions.read_text().replace('"a?","answer":"Tarn"', '"a?","answer":"Oru"'))
    assert train("distill", data.path, *server.flags()[:4]) == 0
    assert [row["task_id"] for row in rows_in(data.teacher_traces("compact"))] == ["d"]


def test_a_teachers_compact_traces_hold_no_other_role(data, server):
    server.script(
        other=[*SEARCHES, "answer: Tarn [1][2]"],
        writer=lambda prompt: f"In Tarn {_both(prompt)}.\nFINAL ANSWER: Tarn",
    )
    assert train("distill", data.path, *server.flags()[:4], "--writer-model", "openai/large") == 0
    [row] = rows_in(data.teacher_traces("compact"))
    assert row["messages"][-1]["content"] == "answer: Tarn [1][2]"
