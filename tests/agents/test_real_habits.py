"""What a small model does when it is left to itself.

Each file in `transcripts` is a reply of SmolLM3-3B (Q4_0, llama.cpp), word for word, on a question about data/sample.
"""

import json
from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support.model_server import call, code, error
from tests.support.scenes import PROJECT

DESIGNER = "Who designed the Marrow Point lighthouse?"


def said(name):
    return (Path(__file__).parent / "transcripts" / f"{name}.txt").read_text(encoding="utf-8")


def reporting(prompt):
    return call("final_answer", answer=f"Ilse Varrick designed it {prompt.label('designed by')}.")


def supported(prompt):
    return "1: supported | it says so"


@pytest.fixture
def ask(server):
    server.script(
        researcher=lambda p: reporting(p) if "designed by" in p.last else call("web_search", query="designed"),
        writer=lambda p: f"She designed it {p.label('designed by')}.\nFINAL ANSWER: Ilse Varrick",
        check=supported,
    )

    def run(question=DESIGNER, **settings):
        return odr.ask(question, **server.settings(**{"docs": PROJECT / "data/sample", "guided": "off"} | settings))

    return run


def test_importing_a_tool_just_works(server, ask):
    server.script(manager=[said("manager-imports-its-tool"), code("final_answer('Ilse Varrick')")])
    assert ask().citations
    assert "ModuleNotFoundError" not in server.seen_by("manager")[1].last
    assert "Found report: Ilse Varrick designed it" in server.seen_by("manager")[1].last


@pytest.mark.parametrize(
    "source",
    [
        "import search_agent\nprint(search_agent.search_agent('Who?'))",
        "import json, search_agent as agent\nprint(json.dumps(agent.run('Who?')))",
        "from tools import search_agent as look, final_answer\nprint(look('Who?'))",
        "from search_agent import *\nprint(search_agent('Who?'))",
        "def go():\n    from search_agent import search\n    return search('Who?')\nprint(go())",
    ],
)
@pytest.mark.parametrize("sandbox", ["auto", "monty"])
def test_so_does_any_other_spelling_of_the_import(server, ask, source, sandbox):
    server.script(manager=[code(source), code("final_answer('Ilse Varrick')")])
    ask(sandbox=sandbox)
    assert "Error" not in server.seen_by("manager")[1].last
    assert "Ilse Varrick designed it" in server.seen_by("manager")[1].last


@pytest.mark.parametrize(
    "own", ["def search_agent(task):\n    return 'Telford'", "search_agent = lambda task: 'Telford'"]
)
def test_redefining_a_tool_runs_nothing_and_is_corrected(server, ask, own):
    server.script(
        manager=[code(f"{own}\nfinal_answer(search_agent('Who?'))"), code("final_answer(search_agent('Who?'))")]
    )
    assert ask().answer == "Ilse Varrick"
    assert "search_agent exists already" in server.seen_by("manager")[1].last


def test_a_manager_is_cut_off_where_it_invents_the_result_of_its_call(server, ask):
    server.script(manager=[said("manager-invents-the-result"), code("final_answer('Ilse Varrick')")])
    assert ask().answer == "Ilse Varrick"
    assert not any("David A. Smith" in prompt.text for prompt in server.prompts)


@pytest.mark.parametrize(
    ("reply", "invented"),
    [
        (said("solo-invents-the-result"), "Smeaton"),
        (said("solo-invents-the-result-and-answers"), "Smeaton"),
        (said("researcher-invents-the-result"), "1,350"),
        (
            f"{json.dumps(call('web_search', query='designed'))}\nFound: Telford.\n"
            + json.dumps(call("final_answer", answer="Telford")),
            "Telford",
        ),
    ],
)
def test_so_is_an_agent_that_calls_tools(server, ask, reply, invented):
    server.script(researcher=[reply, call("web_search", query="who designed"), reporting])
    assert ask(solo=True).answer == "Ilse Varrick"
    assert "<data>" in server.seen_by("researcher")[1].last
    assert not any(invented in prompt.text for prompt in server.prompts)


@pytest.mark.parametrize(
    "before",
    [
        [],
        [said("manager-reads-a-made-up-file"), said("manager-makes-up-a-report")],
        [code("import requests\nprint(requests.get('http://127.0.0.1:9/').text)")],
        [code("print(search_sources('lighthouse'))")],
        [code("print(1871 - 1855)")],
    ],
)
def test_a_manager_that_consults_nothing_has_the_question_delegated_for_it(server, ask, before):
    server.script(manager=[*before, code("final_answer('Thomas Telford, 16 years on')")])
    result = ask()
    assert result.answer == "Ilse Varrick"
    assert result.citations
    assert server.seen_by("researcher")[0].task.startswith(DESIGNER)
    assert odr.replay(result.run_id).warnings == []


def test_so_has_one_that_runs_out_of_steps_first(server, ask):
    server.script(manager=said("manager-reads-a-made-up-file"))
    result = ask(max_steps=2)
    assert result.answer == "Ilse Varrick"
    assert result.status == "partial"


def test_a_solo_agent_that_answers_from_memory_is_given_a_search(server, ask):
    server.script(researcher=[call("final_answer", answer="Thomas Telford"), reporting])
    assert ask(solo=True).citations
    assert "designed by the engineer Ilse Varrick" in server.seen_by("researcher")[1].last


@pytest.mark.parametrize(
    ("question", "sources"),
    [
        ("What is 317 times 23?", ["final_answer(317 * 23)"]),
        ("What is 1,234 squared?", ["print(1234 ** 2)", "final_answer('It is 1,522,756.')"]),
        ("Is 7919 a prime?", ["print(all(7919 % n for n in range(2, 100)))", "final_answer('yes')"]),
        ("Spell 'stressed' backwards.", ["final_answer('stressed'[::-1])"]),
        ("What is the larger of 37 and 53?", ["print(max(37, 53))", "final_answer('The larger is 53.')"]),
        ("Sort pear, fig and lime.", ["final_answer(', '.join(sorted(['pear', 'fig', 'lime'])))"]),
        ("What is 15% of 240?", ["final_answer(240 * 0.15)"]),
        ("What is the area of a circle of radius 17?", ["final_answer(3.14159 * 17 ** 2)"]),
        ("Add up 520 ones.", [f"final_answer({' + '.join('1' * 520)})"]),
        ("How many seconds are in a week?", ["final_answer(7 * 24 * 3600)"]),
    ],
)
def test_a_pure_computation_needs_no_search(server, ask, question, sources):
    server.script(manager=list(map(code, sources)), writer="FINAL ANSWER: done")
    ask(question)
    assert server.seen_by("researcher") == []


def test_nor_does_an_attached_file(server, ask):
    server.script(manager=code("final_answer('Ilse Varrick')"))
    assert ask(file=PROJECT / "data/sample/lighthouse.html").citations
    assert server.seen_by("researcher") == []


BIRTHPLACE = "In which town was the designer of the Marrow Point lighthouse born?"


def test_an_uncited_answer_is_attributed_to_the_passages_that_support_it(server, ask):
    server.script(writer=said("writer-cites-nothing"))
    result = ask(BIRTHPLACE, effort="quick")
    assert result.answer == "Drummoch"
    assert "born in the mainland town of Drummoch" in result.citations[0].quote
    assert all(citation.attributed for citation in result.citations)
    assert "attributed" in result.warnings[0]
    assert odr.replay(result.run_id).citations == result.citations


@pytest.mark.parametrize(
    ("answer", "verdict"), [("Thomas Telford", supported), ("Halcyon Bay", "1: disputed | that is a ship")]
)
def test_an_answer_that_no_passage_supports_is_said_to_be_one(server, ask, answer, verdict):
    server.script(writer=f"FINAL ANSWER: {answer}", check=verdict)
    result = ask(effort="quick")
    assert result.citations == []
    assert "No passage" in result.warnings[0]


def test_a_citation_that_the_model_gave_is_not_marked_as_attributed(ask):
    assert [citation.attributed for citation in ask(effort="quick").citations] == [False]


@pytest.mark.parametrize("marker", ["", "FINAL ANSWER: "])
def test_a_sentence_is_cut_down_to_the_bare_answer(server, ask, marker):
    sentence = said("writer-gives-a-sentence").strip()
    server.script(writer=marker + sentence, shorten='{"answer": "the island\'s library"}')
    result = ask("What did Ilse Varrick found on Skerrow?", effort="quick")
    assert result.answer == "the island's library"
    assert result.explanation.startswith(sentence)


@pytest.mark.parametrize(
    "shortening", ['{"answer": "Thomas Telford"}', '{"answer": "Ilse Varrickson"}', "Sure!", error(400, "Not now")]
)
@pytest.mark.parametrize(
    ("question", "sentence", "core"),
    [
        (DESIGNER, "The Marrow Point lighthouse was designed by Ilse Varrick.", "Ilse Varrick"),
        ("Which port is the only town of Skerrow?", "The only town of Skerrow is Port Ansel.", "Port Ansel"),
        ("Is the lighthouse made of granite?", "Yes, the tower is made of granite.", "Yes"),
    ],
)
def test_it_is_also_cut_if_the_model_cannot_do_that(server, ask, shortening, question, sentence, core):
    server.script(writer=f"FINAL ANSWER: {sentence}", shorten=shortening)
    assert ask(question, effort="quick").answer == core


def test_a_long_answer_that_is_no_sentence_costs_no_call(server, ask):
    fuels = "colza oil, paraffin vapour, electricity"
    server.script(writer=lambda prompt: f"These {prompt.label('Colza')}.\nFINAL ANSWER: {fuels}")
    assert ask("Which fuels has the lighthouse used?", effort="quick").answer == fuels
    assert len(server.prompts) == 1
