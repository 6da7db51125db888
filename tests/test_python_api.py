import re
import subprocess
import sys

import pytest
import smolagents

import open_deep_research as odr
from open_deep_research.research.writer.final_answer import split_reply
from tests.support.model_server import call, code
from tests.support.scenes import FACT, PROJECT, QUESTION, report, script_code, script_lookup

EXAMPLES = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: re.findall(r"import (\w+)", example)[-1])
def test_the_examples_in_the_docs_print_what_they_say(example, server, site, monkeypatch, capsys, tmp_path):
    script_lookup(server, site)
    server.script(
        researcher=lambda prompt: report(prompt) if prompt.turn else call("web_search", query="tower tall"),
        writer=lambda p: f"It is 41 metres tall {p.label('41 metres') if '] ' in p.last else ''}\nFINAL ANSWER: 41",
    )
    monkeypatch.setenv("ODR_API_BASE", f"{server.url}/v1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(PROJECT / "data")
    exec(re.sub(r'"openai/[^"]+"', f'"openai/{server.name}"', example), {})
    printed, promised = capsys.readouterr().out, re.findall(r"# → (.+)", example)
    assert promised
    assert all(text in printed for text in promised), printed


def test_importing_the_package_loads_nothing_else():
    check = "import sys, open_deep_research; print([m for m in sys.modules if 'research.' in m or 'pydantic' in m])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


def test_every_public_name_exists():
    assert all(callable(getattr(odr, name)) for name in odr.__all__)


def test_create_agent_gives_a_code_agent_that_can_run_again(server, site):
    script_lookup(server, site)
    agent = odr.create_agent(**server.settings())
    assert isinstance(agent, smolagents.CodeAgent)
    assert "search_agent" in agent.managed_agents
    assert agent.run(QUESTION) == "41"
    first = agent.result
    assert FACT in first.citations[0].quote
    server.script(manager=code("final_answer(base * 2)"))
    full = agent.run("Double it.", additional_args={"base": 21}, return_full_result=True)
    assert full.output == 42
    assert full.token_usage.input_tokens == server.prompts[-1].tokens
    assert agent.result.run_id != first.run_id


def test_an_agent_that_goes_on_keeps_its_variables_and_what_was_said(server):
    server.script(manager=[code("x = 20\nfinal_answer('kept')"), code("final_answer(str(x + 1))")])
    with odr.create_agent(**server.settings(web=False)) as agent:
        agent.run("Remember twenty.")
        assert agent.run("Add one.", reset=False) == "21"
    assert "Remember twenty." in server.prompts[-1].text


def test_another_model_and_an_edited_prompt_are_honoured(server, site):
    script_lookup(server, site)
    with odr.create_agent(**server.settings()) as agent:
        agent.model = smolagents.LiteLLMModel("openai/other", api_base=f"{server.url}/v1", api_key="unused")
        agent.prompt_templates["system_prompt"] += "Answer as a harbour pilot would."
        assert agent.run(QUESTION) == "41"
    assert {prompt.body["model"] for prompt in server.seen_by("manager")} == {"other"}
    assert {prompt.body["model"] for prompt in server.seen_by("researcher")} == {server.name}
    assert server.seen_by("manager")[0].texts[0].endswith("harbour pilot would.")


def test_the_agent_answers_at_its_step_limit(server):
    script_code(server, "print(1)", "print(2)")
    agent = odr.create_agent(**server.settings())
    assert (agent.run("Count.", max_steps=1), agent.result.status) == ("done", "partial")


def test_any_smolagents_model_drives_the_team(site):
    url = site.add("/light", FACT)
    replies = iter(
        [
            code("print(search_agent('Find it'))"),
            f'I will look.\n{{"name": "visit_page", "arguments": {{"url": "{url}"}}}}',
            '{"name": "final_answer", "arguments": {"answer": "41 LABEL"}}',
            code("final_answer(41)"),
            "So says LABEL.\nFINAL ANSWER: 41",
        ]
    )

    class Scripted(smolagents.Model):
        def generate(self, messages, **options):
            label = "".join(re.findall(r"\[@\w+\]", messages[-1].content[0]["text"])[:1])
            text = next(replies).replace("LABEL", label)
            return smolagents.ChatMessage("assistant", text, token_usage=smolagents.TokenUsage(10, 2))

    result = odr.ask(QUESTION, model=Scripted(), allow_host="127.0.0.1")
    assert (result.answer, result.citations[0].quote, result.usage.input_tokens) == ("41", FACT, 50)


def test_an_inspector_can_be_confined_to_a_folder(tmp_path):
    (tmp_path / "a.txt").write_text("Inside.")
    inspector = odr.TextInspectorTool(folder=tmp_path)
    assert "Inside." in inspector("a.txt")
    with pytest.raises(odr.ResearchError, match="outside"):
        inspector(__file__)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Because.\nFINAL ANSWER: 3, 4", "3, 4"),
        ("**FINAL ANSWER:** Paris", "Paris"),
        ("**Final answer: Paris**", "Paris"),
        ("FINAL ANSWER: **Paris**\n\nHope that helps.", "Paris"),
        ("FINAL ANSWER:\n`os.sep`", "os.sep"),
        ("I end with FINAL ANSWER: x.\nFINAL ANSWER: __init__", "__init__"),
        ("FINAL ANSWER: **kwargs", "**kwargs"),
        ("17", "17"),
    ],
)
def test_the_answer_is_found_however_the_marker_is_dressed(reply, answer):
    assert split_reply(reply)[1] == answer
