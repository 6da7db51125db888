"""Whole runs with replies that are not in the form that the prompt asks for."""

from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support.model_server import Said, call, code, error
from tests.support.scenes import page, script_code


def said(name):
    return (Path(__file__).parent / "replies" / f"agent-{name}-a.reply.txt").read_text(encoding="utf-8")


@pytest.fixture
def lake(server, site):
    url = site.add("/lake", page("The lake is 7319 feet deep."))
    server.script(
        manager=[code("print(search_agent('Depth?'))"), code("final_answer(7319)")],
        researcher=lambda p: (
            call("final_answer", answer=f"7319 feet {p.label('7319')}") if p.turn else call("visit_page", url=url)
        ),
        writer=lambda p: said("thinking").replace("[@{LABEL}]", p.label("7319")),
    )


@pytest.mark.parametrize("takes_tools", [True, False])
def test_a_researchers_xml_call_is_made_and_replays(server, site, lake, takes_tools):
    server.before = lambda p: not takes_tools and p.body.get("tools") and error(400, "It does not support tools")
    server.script(
        researcher=[
            said("xml-call").replace("{URL}", site.url),
            lambda p: f"<final_answer><answer>7319 feet {p.label('7319')}</answer></final_answer>",
        ]
    )
    result = odr.ask("How deep?", **server.settings())
    assert result.answer == "7319"
    assert [citation.url for citation in result.citations] == [f"{site.url}/lake"]
    assert odr.replay(result.run_id).citations == result.citations


@pytest.mark.parametrize(
    "reply",
    [
        "<tool_call>\n<function=search_agent>\n<parameter=task>\nDepth?\n</parameter>\n</function>\n</tool_call>",
        '<invoke name="search_agents"><parameter name="tasks">["Depth?"]</parameter></invoke>',
        "<tool_call>python<arg_key>code</arg_key><arg_value>search_agent('Depth?')</arg_value></tool_call>",
        "<code>\n<search_agent>Depth?</search_agent>\n</code>",
        "<search_agent>Depth?</search_agent>\nIt says 12.\n<code>\nfinal_answer(12)\n</code>",
        "<search_agent>Depth?</search_agent><final_answer>12</final_answer>",
        '<tool_call>{"name": "search_agent", "arguments": {"task": "Depth?"}}</tool_call>',
        "<code>\nnote = '<final_answer>12</final_answer>'\nsearch_agent('Depth?')\n</co",
    ],
)
def test_a_managers_call_in_place_of_code_is_made(server, lake, reply):
    server.script(manager=[reply, "<final_answer>7319</final_answer>"])
    assert odr.ask("How deep?", **server.settings()).answer == "7319"
    assert server.seen_by("researcher")[0].task.startswith("Depth?")
    assert len(server.seen_by("manager")) == 2


def test_a_manager_is_told_of_a_tool_that_it_lacks(server):
    script_code(server)
    server.script(manager=["<function=web_search><parameter=query>x</parameter></function>", code("final_answer(1)")])
    odr.ask("How deep?", **server.settings(web=False))
    assert "'web_search' is not defined" in server.seen_by("manager")[1].last


def test_code_whose_closing_tag_is_cut_runs(server):
    server.script(manager=said("cut-tag"), writer="FINAL ANSWER: 7319")
    assert odr.ask("What is 13 times 563?", **server.settings()).status == "answered"
    assert len(server.seen_by("manager")) == 1


def test_no_line_runs_of_code_that_the_limit_cut(server):
    script_code(server)
    server.script(manager=[Said("<code>\nsearch_agent('Depth?')\nprint(", cut_off=True), code("final_answer(1)")])
    odr.ask("How deep?", **server.settings(web=False))
    assert "cut off" in server.seen_by("manager")[1].last
