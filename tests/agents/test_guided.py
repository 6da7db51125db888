"""Guided steps, with a scripted model. The scripts show the machinery, and misbehave as small models do."""

import json
import re

import jsonschema
import pytest

import open_deep_research as odr
from open_deep_research.search.base import Hit
from tests.support.model_server import call, code
from tests.support.scenes import FACT, PROJECT, QUESTION, filler, page
from tests.support.search_fakes import FakeSearxng

SAMPLE = PROJECT / "data/sample"
DESIGNER = "Who designed the Marrow Point lighthouse?"
DESIGNED = "The lighthouse was designed by Ilse Varrick."


def label(prompt, words):
    return prompt.label(words).strip("[@]")


def obeying(reply):
    """A script entry whose reply must be valid against the schema that came with the prompt."""

    def entry(prompt):
        value = reply(prompt) if callable(reply) else reply
        jsonschema.validate(value, prompt.schema)
        return json.dumps(value)

    return entry


def fact(prompt, sentence, words):
    return [{"fact": sentence, "label": label(prompt, words)}]


def finishing(answer, sentence, words):
    return obeying(lambda prompt: {"facts": fact(prompt, sentence, words), "next": {"final_answer": answer}})


def concluding(answer):
    return obeying({"next": {"final_answer": answer}})


def script_designer(server):
    server.script(
        manager=concluding("Ilse Varrick"),
        researcher=finishing("Ilse Varrick", DESIGNED, "designed by"),
        writer=concluding("Ilse Varrick"),
    )


def actions(prompt):
    choices = prompt.schema["properties"]["next"]
    return [name for choice in choices.get("anyOf", [choices]) for name in choice["properties"]]


@pytest.fixture
def ask(server):
    def run(question=DESIGNER, **settings):
        return odr.ask(question, **server.settings(**{"guided": "on", "docs": SAMPLE, "rerank": False} | settings))

    return run


@pytest.mark.parametrize("kind", ["llama.cpp", "ollama", "vllm"])
def test_a_small_local_model_is_guided_through_the_whole_team(server, kind):
    script_designer(server)
    notices = []
    result = odr.ask(DESIGNER, docs=SAMPLE, rerank=False, on_event=notices.append, **server.pose_as(kind))
    assert result.answer == "Ilse Varrick"
    assert result.warnings == []
    assert result.explanation == "The lighthouse was designed by Ilse Varrick [1]."
    assert "designed by the engineer Ilse Varrick" in result.citations[0].quote
    assert [prompt.role for prompt in server.prompts] == ["researcher", "manager", "writer"]
    assert result.usage.input_tokens == server.input_tokens
    assert any("guided steps" in getattr(notice, "message", "") for notice in notices)
    assert odr.replay(result.run_id).warnings == []


@pytest.mark.parametrize("settings", [{"parameters": 70e9}, {"guided": "off"}])
def test_a_large_model_and_one_that_the_user_trusts_work_freely(server, settings):
    server.script(manager=code("final_answer(6 * 7)"), writer="FINAL ANSWER: 42")
    reach = server.pose_as("llama.cpp", settings.get("parameters", 3e9))
    assert odr.ask("What is 6 times 7?", guided=settings.get("guided"), **reach).answer == "42"
    assert [prompt.schema for prompt in server.prompts] == [None, None]


def test_only_shown_labels_and_real_tools_can_be_written(server, ask):
    script_designer(server)
    ask()
    [prompt] = server.seen_by("researcher")
    allowed = prompt.schema["properties"]["facts"]["items"]["properties"]["label"]["enum"]
    assert allowed == re.findall(r"\[@(\w+)\]", prompt.task)
    assert actions(prompt) == ["web_search", "final_answer"]
    assert "tools" not in prompt.body


def test_turns_alternate_as_strict_chat_templates_demand(server, ask):
    script_designer(server)
    search = obeying(lambda p: {"facts": fact(p, DESIGNED, "designed by"), "next": {"web_search": "Varrick born"}})
    server.script(researcher=[search, finishing("Drummoch", "She was born in Drummoch.", "born in")])
    ask()
    roles = [message["role"] for message in server.seen_by("researcher")[1].body["messages"]]
    assert roles == ["system", "user", "assistant", "user"]


def test_a_fact_under_its_neighbours_label_is_cited_to_the_passage_that_states_it(server, ask):
    script_designer(server)
    server.script(writer=finishing("Ilse Varrick", "The engineer Ilse Varrick designed it.", "41 metres"))
    [citation] = ask(effort="quick").citations
    assert "Ilse Varrick" in citation.quote


@pytest.mark.parametrize(
    "sentence",
    [
        "The lighthouse was designed in 1855.",
        "Thomas Telford drew the plans.",
        "Thomas Telford designed the Marrow Point lighthouse.",
    ],
)
def test_a_fact_that_no_passage_states_is_not_cited(server, ask, sentence):
    both = obeying(
        lambda p: {
            "facts": [*fact(p, sentence, "designed by"), *fact(p, DESIGNED, "designed by")],
            "next": {"final_answer": "Ilse Varrick"},
        }
    )
    server.script(writer=both)
    assert ask(effort="quick").explanation == "The lighthouse was designed by Ilse Varrick [1]."


def test_a_fact_that_only_fills_the_reply_is_left_out(server, ask):
    script_designer(server)
    steps = "The lighthouse has 203 steps."
    facts = lambda p: [*fact(p, DESIGNED, "designed by"), *fact(p, steps, "203")]  # noqa: E731
    server.script(researcher=obeying(lambda p: {"facts": facts(p), "next": {"final_answer": "Ilse Varrick"}}))
    assert ask().explanation == "The lighthouse was designed by Ilse Varrick [1]."


def test_the_writer_cannot_swap_the_teams_answer_for_one_from_memory(server, ask):
    script_designer(server)
    server.script(writer=concluding("Thomas Telford"))
    assert ask().answer == "Ilse Varrick"


def test_an_answer_that_its_citations_do_not_hold_gets_a_warning(server, ask):
    server.script(writer=finishing("Thomas Telford", DESIGNED, "designed by"))
    assert "in none of the passages" in ask(effort="quick").warnings[0]


def test_facts_survive_the_step_limit(server, ask):
    script_designer(server)
    server.script(
        researcher=obeying(lambda p: {"facts": fact(p, DESIGNED, "designed by"), "next": {"web_search": "x"}})
    )
    assert ask(max_steps=1).explanation == "The lighthouse was designed by Ilse Varrick [1]."


@pytest.mark.parametrize("solo", [False, True])
def test_a_long_attachment_is_searched(server, ask, tmp_path, solo):
    (file := tmp_path / "log.txt").write_text("\n\n".join([*filler(60), FACT]))
    server.script(researcher=finishing("41", FACT, "41 metres"), manager=concluding("41"), writer=concluding("41"))
    assert FACT in ask(QUESTION, docs=[], web=False, file=file, solo=solo).citations[0].quote


def test_a_further_task_for_the_same_agent_gets_evidence_of_its_own(server):
    script_designer(server)
    with odr.create_agent(**server.settings(guided="on", docs=SAMPLE, rerank=False)) as agent:
        assert agent.run(DESIGNER) == "Ilse Varrick"
        puffins = "The largest puffin colony is on Gannet Stack."
        server.script(researcher=finishing("Gannet Stack", puffins, "Gannet"), manager=concluding("Gannet Stack"))
        assert agent.run("Where is the largest puffin colony?", reset=False) == "Gannet Stack"
        assert [citation.title for citation in agent.result.citations] == ["Skerrow Seabird Survey 2023"]


def test_on_the_web_the_host_opens_the_hits(server, site, ask, monkeypatch):
    url = site.add("/light", page(FACT))
    FakeSearxng(site, [Hit(url, "Lights", "Towers")]).install(monkeypatch)
    server.script(
        manager=concluding("41"),
        researcher=finishing("41", FACT, "41 metres"),
        writer=concluding("41"),
    )
    assert [citation.url for citation in ask(QUESTION, docs=[]).citations] == [url]


def test_a_model_that_keeps_searching_is_left_only_the_answer(server, ask):
    script_designer(server)

    def searches_while_it_can(prompt):
        step = {"web_search": "lighthouse"} if "web_search" in actions(prompt) else {"final_answer": "Ilse Varrick"}
        return {"facts": fact(prompt, DESIGNED, "designed by"), "next": step}

    server.script(researcher=obeying(searches_while_it_can))
    assert ask().status == "answered"
    assert len(server.seen_by("researcher")) <= 4


@pytest.mark.parametrize("solo", [False, True])
def test_a_sum_done_in_the_head_is_done_again_in_the_sandbox(server, ask, solo):
    crossing = "The ferry crossings take 320 minutes."
    guess = finishing("320", crossing, "|ferry|")
    adding = obeying({"next": {"run_python": "print(sum(row['minutes'] for row in rows))"}})
    if solo:
        server.script(researcher=[guess, adding, finishing("330", crossing, "|ferry|")])
    else:
        server.script(researcher=guess, manager=[adding, concluding("330")])
    server.script(writer=concluding("295"))
    result = ask("How many minutes do the ferry crossings take together?", solo=solo)
    forced, shown = server.seen_by("researcher" if solo else "manager")[-2:]
    assert actions(forced) == ["run_python"]
    assert "Output: 330" in shown.last
    assert result.answer == "330"
    assert {citation.url.rpartition("/")[2][:5] for citation in result.citations} == {"ferry", "code:"}
    assert "320" not in result.explanation


def test_code_that_replaces_a_table_with_its_own_figures_is_not_cited(server, ask):
    recalled = "rows = [{'minutes': 185}, {'minutes': 143}]\nprint(sum(row['minutes'] for row in rows))"
    server.script(
        researcher=finishing("320", "The ferry crossings take 320 minutes.", "|ferry|"),
        manager=[obeying({"next": {"run_python": recalled}}), concluding("328")],
        writer=concluding("328"),
    )
    result = ask("How many minutes do the ferry crossings take together?")
    assert not any(citation.code for citation in result.citations)
    assert any("(185, 143)" in warning for warning in result.warnings)


def test_a_pure_calculation_searches_nothing(server, ask):
    server.script(
        manager=[
            obeying({"needs": "calculation"}),
            obeying({"next": {"run_python": "print(317 * 23)"}}),
            concluding("7291"),
        ],
        writer=concluding("7291"),
    )
    assert ask("What is 317 times 23?").answer == "7291"
    assert server.seen_by("researcher") == []


def test_a_calculation_on_recalled_figures_is_researched_after_all(server, ask):
    script_designer(server)
    recalled = obeying({"next": {"run_python": "print(2020 - 1855)"}})
    server.script(manager=[obeying({"needs": "calculation"}), recalled, concluding("165")])
    ask("How old was the Marrow Point lighthouse that Varrick designed in 2020?")
    assert len(server.seen_by("researcher")) == 1


def test_a_users_tool_is_offered_and_can_be_cited(server, ask):
    def register(name: str) -> str:
        """Looks a tower up.

        Args:
            name: The tower.
        """
        return f"The keeper of {name} was Odo Prit."

    keeper = "Odo Prit was the keeper."
    lookup = obeying(lambda p: {"facts": fact(p, DESIGNED, "designed by"), "next": {"register": {"name": "Marrow"}}})
    script_designer(server)
    server.script(researcher=[lookup, finishing("Odo Prit", keeper, "Odo")], writer=concluding("Odo Prit"))
    server.script(manager=concluding("Odo Prit"))
    assert ask("Who was the keeper of the lighthouse?", tools=[register]).citations[-1].url == "tool:register"


def test_a_server_that_ignores_the_schema_gets_no_invented_tool_or_label_through(server, ask):
    script_designer(server)
    invented = {"fact": "Thomas Telford built it.", "label": "abcdefg"}
    server.script(
        researcher=[
            json.dumps({"next": {"browse_wikipedia": "Marrow Point"}}),
            lambda p: json.dumps(
                {"facts": [invented, *fact(p, DESIGNED, "designed by")], "next": {"final_answer": "x"}}
            ),
        ]
    )
    assert ask().answer == "Ilse Varrick"
    assert "You can use only web_search, final_answer" in server.seen_by("researcher")[1].last
    assert "Telford" not in server.seen_by("manager")[0].text


def test_any_model_is_guided_after_it_has_twice_failed_to_act(server, ask):
    script_designer(server)
    own_tool = code("def search_agent(task):\n    return 'Thomas Telford'\nprint(search_agent('Who?'))")
    server.script(manager=["I would search for it.", own_tool, concluding("Ilse Varrick")])
    result = ask(guided="auto")
    assert result.answer == "Ilse Varrick"
    assert "twice failed to act" in result.warnings[0]
    assert [bool(prompt.schema) for prompt in server.prompts] == [False, False, True, True, True]
    assert odr.replay(result.run_id).warnings == result.warnings


def test_slips_between_real_actions_do_not_bring_guided_steps(server, ask):
    server.script(
        manager=["Let me think.", code("search_agent('Who?')"), "Thinking again.", code("final_answer('Varrick')")],
        researcher=[call("web_search", query="designed"), call("final_answer", answer="Varrick.")],
        writer=lambda prompt: "FINAL ANSWER: Unable to determine",
    )
    ask(guided="auto")
    assert not any(prompt.schema for prompt in server.prompts)


def test_a_report_is_planned_written_and_checked_in_guided_steps(server):
    script_designer(server)
    tall = "The granite tower is 203 metres tall."
    sections = lambda p: [  # noqa: E731
        {"heading": "Design", "facts": fact(p, DESIGNED, "designed by")},
        {"heading": "Again", "facts": fact(p, DESIGNED, "designed by")},
        {"heading": "Size", "facts": fact(p, tall, "41 metres")},
    ]
    both = lambda p: [*fact(p, DESIGNED, "designed by"), *fact(p, "It is 41 metres tall.", "41 metres")]  # noqa: E731
    server.script(
        scope=obeying({"title": "The lighthouse", "subtopics": [DESIGNER]}),
        researcher=obeying(lambda p: {"facts": both(p), "next": {"final_answer": "Varrick"}}),
        reflect=obeying({"gaps": []}),
        report=obeying(lambda p: {"sections": sections(p)}),
        check=obeying(lambda p: {"evidence_states": "…", "verdict": "disputed" if tall in p.last else "supported"}),
    )
    settings = server.settings(guided="on", docs=SAMPLE, rerank=False, library=False)
    result = odr.write_report("Marrow Point lighthouse", **settings)
    assert result.report.body.startswith("## Design\n\nThe lighthouse was designed by Ilse Varrick [1].\n\n## Size")
    assert [claim.status for claim in result.claims] == ["supported", "disputed"]
    assert all(prompt.schema for prompt in server.prompts)


def test_a_guided_verifier_can_only_say_that_a_claim_stands_or_is_disputed(server, ask):
    script_designer(server)
    finding = finishing("Ilse Varrick", DESIGNED, "designed by")
    challenging = finishing("STANDS", DESIGNED, "designed by")
    server.script(
        researcher=[finding, challenging],
        check=obeying({"evidence_states": "Varrick designed it.", "verdict": "supported"}),
    )
    [claim] = ask(effort="deep", library=False).claims
    assert claim.challenge == "stands"
    last_choice = server.seen_by("researcher")[1].schema["properties"]["next"]["anyOf"][-1]
    assert last_choice["properties"]["final_answer"]["enum"] == ["STANDS", "DISPUTED"]


def test_heavy_mode_counts_the_guided_attempts(server, ask):
    script_designer(server)
    server.script(check=obeying({"evidence_states": "Varrick designed it.", "verdict": "supported"}))
    server.before = lambda p: "DISPUTED" in p.task and finishing("STANDS", DESIGNED, "designed by")
    server.script(writer=finishing("Ilse Varrick", DESIGNED, "designed by"))
    result = ask(effort="heavy", attempts=2, library=False)
    assert result.attempts == ["Ilse Varrick", "Ilse Varrick"]
    assert result.agreement == 1
