import json
import re
import time
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.runs.log import read_events
from open_deep_research.search.base import Hit
from tests.support.model_server import ModelServer, Said, call, code, error
from tests.support.scenes import FACT, QUESTION, filler, page, script_calls, script_code, script_lookup
from tests.support.search_fakes import FakeSearxng


@pytest.mark.parametrize("wire", ["openai", "anthropic", "ollama"])
def test_a_question_gets_an_answer_with_a_quote_from_the_stored_source(server, site, wire):
    url = script_lookup(server, site)
    result = odr.ask(QUESTION, **server.settings(wire))
    assert (result.status, result.answer, result.warnings) == ("answered", "41", [])
    assert result.explanation == "The tower is 41 metres tall [1]."
    [citation] = result.citations
    assert (citation.url, citation.title, citation.locator) == (url, "Lighthouses", "§ Lighthouses")
    assert FACT in citation.quote
    folder = Path("output/runs", result.run_id)
    stored = (folder / "sources" / f"{citation.source_id}.md").read_text()
    assert stored[citation.start : citation.end] == citation.quote
    assert json.loads((folder / "result.json").read_text()) == {"format_version": 1} | result.model_dump()


def test_the_log_holds_what_the_listener_saw_and_rebuilds_every_prompt(server, site):
    script_lookup(server, site)
    seen = []
    result = odr.ask(QUESTION, on_event=seen.append, **server.settings())
    events = list(read_events(Path("output/runs", result.run_id, "events.jsonl")))
    assert [(e.seq, e.type) for e in events] == [(n, e.type) for n, e in enumerate(seen, 1)]
    prompts, rebuilt = {}, []
    for event in events:
        if event.type == "model_called":
            prompts[event.span] = prompts.get(event.span, [])[: event.kept] + event.messages
            rebuilt.append([message["content"] for message in prompts[event.span]])
    assert rebuilt == [[message.get("content") for message in p.body["messages"]] for p in server.prompts]
    assert set(prompts) == {"manager-1", "manager-1/researcher-1", "writer-1"}


def test_every_prompt_has_todays_date(server, site):
    script_lookup(server, site)
    odr.ask(QUESTION, **server.settings())
    assert all(time.strftime("%Y-%m-%d") in prompt.texts[0] for prompt in server.prompts)


def test_tokens_equal_the_servers_own_count(server, site, tmp_path):
    script_lookup(server, site)
    (tmp_path / "notes.txt").write_text("The keeper's cat is called Biscuit.")
    server.script(
        manager=[
            code("print(search_agent('first'))", "My plan: two look-ups, then the file."),
            code("print(search_agent('second'), inspect_file_as_text('notes.txt', question='Which cat?'))"),
            code("final_answer(41)"),
        ]
    )
    usage = odr.ask(QUESTION, files=[tmp_path / "notes.txt"], price="2,10", **server.settings()).usage
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (
        8,
        server.input_tokens,
        server.output_tokens,
    )
    assert usage.cost_usd == pytest.approx(server.input_tokens * 2e-6 + server.output_tokens * 1e-5)


def test_a_delegation_may_take_longer_than_the_limit_on_code(server, site):
    script_lookup(server, site)
    server.before = lambda prompt: time.sleep(1.5) if prompt.role == "researcher" else None
    result = odr.ask(QUESTION, code_seconds=2, **server.settings())
    assert result.answer == "41"
    assert "Error" not in server.seen_by("manager")[1].last


@pytest.mark.parametrize("content", ["", None, " \n"])
def test_a_model_that_says_nothing_fails_the_run(server, content):
    server.script(manager=Said(content), writer=Said(content))
    result = odr.ask(QUESTION, **server.settings())
    assert (result.status, result.answer) == ("failed", "")
    assert "empty replies" in result.error
    assert result.usage.model_calls == server.replies


def test_an_error_on_the_forced_answer_is_never_the_answer(server, quick_retries):
    server.script(manager=lambda prompt: code(f"print({prompt.turn})"), writer=error(500, "The server fell over"))
    result = odr.ask(QUESTION, max_steps=2, **server.settings())
    assert (result.status, result.answer) == ("failed", "")
    assert "fell over" in result.error


def test_the_managers_own_answer_survives_a_writer_that_fails(server, site, quick_retries):
    script_lookup(server, site)
    server.script(writer=error(500, "The server fell over"))
    result = odr.ask(QUESTION, **server.settings())
    assert (result.status, result.answer, len(result.citations)) == ("partial", "41", 1)


def test_labels_and_addresses_that_the_run_never_showed_are_dropped(server):
    script_calls(server, call("web_search", query="tower"), call("final_answer", answer="Surely 90 m [@aaaaaaa]."))
    server.script(writer="It is 90 m [@aaaaaaa], says https://made.example/up [@b2].\nFINAL ANSWER: 90 [@aaaaaaa]")
    result = odr.ask(QUESTION, **server.settings())
    assert (result.answer, result.citations) == ("90", [])
    assert result.explanation == "It is 90 m, says (address removed)."
    assert any("aaaaaaa" in warning for warning in result.warnings)
    assert any("unsupported" in warning for warning in result.warnings)
    assert "Surely 90 m." in server.seen_by("manager")[1].last


def test_a_real_passage_that_was_never_shown_cannot_be_cited(server, site):
    url = site.add("/long", page(*filler(40), FACT))
    elsewhere = odr.SimpleTextBrowser(url, allow_host="127.0.0.1")
    while "41 metres" not in (shown := elsewhere.page_down()):
        pass
    label = shown[shown.rindex("[@") :][:10]
    script_calls(server, call("visit_page", url=url))
    server.script(writer=f"It is 41 {label}.\nFINAL ANSWER: 41")
    assert odr.ask(QUESTION, **server.settings()).citations == []


def test_no_answer_is_said_to_be_none(server):
    script_code(server)
    server.script(writer="Nothing turned up.\nFINAL ANSWER: Unable to determine")
    result = odr.ask(QUESTION, **server.settings())
    assert (result.status, result.answer, result.explanation) == ("unanswered", "", "Nothing turned up.")


def test_a_report_reaches_the_manager_even_if_the_code_loses_it(server, site):
    script_lookup(server, site)
    server.script(manager=[code("search_agent('Find it'); 1 / 0"), code("final_answer(41)")])
    assert odr.ask(QUESTION, **server.settings()).citations
    assert server.seen_by("manager")[1].last.count("It is 41 metres tall") == 1
    assert "ZeroDivisionError" in server.seen_by("manager")[1].last


def test_a_search_leads_to_a_page(server, site, monkeypatch):
    url = script_lookup(server, site)
    FakeSearxng(site, [Hit(url, "Lights", "All about towers")]).install(monkeypatch)
    script_calls(server, call("web_search", query="Marrow Point", filter_year="2020"))
    odr.ask(QUESTION, search="searxng", **server.settings())
    shown = server.seen_by("researcher")[1].last
    assert url in shown
    assert "All about towers" in shown
    assert "cannot filter by year" in shown


def test_docs_are_searched_and_opened_by_the_same_tools_and_the_web_is_off(server, site, tmp_path):
    (tmp_path / "light.md").write_text(f"# Light\n\n{FACT}")
    script_calls(
        server,
        call("web_search", query="lighthouse height"),
        call("visit_page", url=(tmp_path / "light.md").as_uri()),
        call("visit_page", url=site.add("/web", page("online"))),
    )
    odr.ask(QUESTION, docs=tmp_path, **server.settings())
    found, opened, refused = (prompt.last for prompt in server.seen_by("researcher")[1:])
    assert FACT in found
    assert FACT in opened
    assert "the web is off" in refused
    assert not site.requests


def test_an_attachment_can_be_computed_on_and_cited(server, tmp_path):
    file = tmp_path / "catch 2024.csv"
    file.write_text("boat,kg\nAda,120\nBee,80\n")
    server.script(
        manager=code("import pandas\nfinal_answer(pandas.read_csv('catch 2024.csv').kg.sum())"),
        writer=lambda prompt: (
            f"Summed {prompt.label('Ada')}.\nFINAL ANSWER: {prompt.last.split('Conclusion: ')[1][:3]}"
        ),
    )
    result = odr.ask("Total?", file=file, **server.settings())
    assert (result.answer, result.citations[0].url) == ("200", file.as_uri())


def test_a_download_reaches_the_managers_code(server, site):
    script_calls(server, call("download_file", url=site.add("/data.csv", "n\n20\n22\n")))
    script_code(server, "search_agent('Get it')", "print(sum(map(int, open('data.csv').read().split()[1:])))")
    odr.ask(QUESTION, **server.settings())
    assert "Output:\n42" in server.seen_by("manager")[2].last


def test_each_role_can_have_its_own_model(server, site):
    script_lookup(server, site)
    odr.ask(QUESTION, researcher_model="openai/cheap", writer_model="openai/fluent", **server.settings())
    used = {prompt.role: prompt.body["model"] for prompt in server.prompts}
    assert used == {"manager": server.name, "researcher": "cheap", "writer": "fluent"}


def test_another_providers_key_never_goes_to_the_api_base(server, site, monkeypatch):
    script_lookup(server, site)
    with ModelServer() as other:
        script_lookup(other, site)
        monkeypatch.setenv("ANTHROPIC_API_BASE", other.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-anthropic-key")
        assert odr.ask(QUESTION, writer_model="anthropic/claude-x", **server.settings()).answer == "41"
    assert [prompt.role for prompt in other.prompts] == ["writer"]
    assert "dummy-anthropic-key" not in str([request.headers for request in server.requests])


def test_a_users_tool_serves_both_agents_and_can_be_cited(server):
    def register(name: str) -> str:
        """Looks a tower up.

        Args:
            name: The tower.
        """
        return f"The {name} lighthouse is 41 metres tall."

    script_calls(server, call("register", name="Marrow Point"), lambda p: call("final_answer", answer=p.label("41")))
    server.script(
        manager=[code("print(register('Other'), search_agent('Go'))"), code("final_answer(41)")],
        writer=lambda prompt: f"{prompt.label('Marrow Point lighthouse is')}\nFINAL ANSWER: 41",
    )
    result = odr.ask(QUESTION, tools=[register], **server.settings())
    assert [(c.url, c.quote) for c in result.citations] == [("tool:register", FACT)]
    assert "The Other lighthouse" in server.seen_by("manager")[1].last


def test_a_listener_that_fails_does_not_cost_the_run(server, site):
    script_lookup(server, site)
    assert odr.ask(QUESTION, on_event=lambda event: 1 / 0, **server.settings()).answer == "41"


def test_a_passage_is_one_citation_whose_quote_covers_all_that_it_is_cited_for(server, tmp_path):
    rows = "".join(
        f"|{name}|{n}|\n" for n, name in enumerate(["ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"])
    )
    (file := tmp_path / "trees.md").write_text(f"Nothing grows by the sea.\n\nThese were felled:\n\n{rows}\nThe end.")
    script_code(server)
    server.script(
        writer=lambda p: "Felled were birch and pine {0}. So was the yew {0}.\nFINAL ANSWER: 3".format(p.label("oak"))
    )
    [citation] = odr.ask("Which?", file=file, **server.settings()).citations
    assert all(tree in citation.quote for tree in ("birch", "pine", "yew"))
    assert "sea" not in citation.quote


def test_a_search_shows_a_copied_passage_once_but_a_changed_figure_twice(server, tmp_path):
    text = "The lighthouse on the northern reef was built from granite by island masons and is {} metres tall."
    for name, metres in {"a": 41, "copy": 41, "other": 44}.items():
        (tmp_path / f"{name}.txt").write_text(text.format(metres))
    script_calls(server, call("web_search", query="lighthouse"))
    odr.ask(QUESTION, docs=tmp_path, **server.settings())
    shown = server.seen_by("researcher")[1].last
    assert (shown.count("41 metres"), shown.count("44 metres")) == (1, 1)


def test_a_figure_that_code_worked_out_can_be_cited_but_one_that_it_was_told_cannot(server):
    script_calls(server, call("final_answer", answer="Surely 90."))
    script_code(server, "r = search_agent('Go')", "print(r, 'or 75')", "print(90 - 75)")
    offered = re.compile(r"15\n\(To cite this result: (.+)\)")
    server.script(writer=lambda prompt: f"They differ by 15 {offered.search(prompt.last)[1]}.\nFINAL ANSWER: 15")
    result = odr.ask("By how much is 90 more than 75?", **server.settings())
    assert ["To cite" in prompt.last for prompt in server.seen_by("manager")[1:]] == [False, False, True]
    [citation] = result.citations
    assert "print(90 - 75)" in Path("output/runs", result.run_id, f"sources/{citation.source_id}.md").read_text()


def test_a_scholarly_query_goes_only_to_the_providers_that_were_named(server, site, monkeypatch):
    searxng = FakeSearxng(site).install(monkeypatch)
    script_calls(server, call("web_search", query="scholar: voles"))
    odr.ask(QUESTION, search="searxng", **server.settings())
    assert searxng.queries == ["voles"]


@pytest.mark.parametrize(
    ("text", "claim", "ending"),
    [
        ("## Ilse Varrick\n\nShe built towers. Nothing else.", "No dog of Ilse Varrick is named", "She built towers."),
        ("Try it.\n\n```\nparse(strict)\n\nexcept Oops:\n    pass\n```\n\nMore.", "Call parse with strict set", "```"),
    ],
)
def test_a_quote_is_never_a_bare_heading_or_half_a_piece_of_code(server, tmp_path, text, claim, ending):
    (file := tmp_path / "a.md").write_text(text)
    script_code(server)
    server.script(writer=lambda prompt: f"{claim} {prompt.label(ending)}.\nFINAL ANSWER: x")
    assert odr.ask(QUESTION, file=file, **server.settings()).citations[0].quote.endswith(ending)
