"""The calls and commands that people bring from Hugging Face's open_deep_research example."""

import json
from pathlib import Path

import pytest
import smolagents

import open_deep_research as odr
from open_deep_research.cli.main import main
from tests.support.media import printed, saved
from tests.support.model_server import call, code


def test_its_team_is_built_from_our_parts(server, site, monkeypatch):
    # As in the example, the settings arrive after the import.
    from open_deep_research import visualizer

    monkeypatch.setenv("ODR_ALLOW_HOST", "127.0.0.1")
    monkeypatch.setenv("ODR_VISION_MODEL", "openai/eye")
    monkeypatch.setenv("ODR_MODEL_ID", "openai/unused")
    monkeypatch.setenv("ODR_API_BASE", f"{server.url}/v1")
    address = site.add("/tower", "<title>Tower</title><p>The tower is 41 metres tall.</p>")
    Path("sign.png").write_bytes(saved(printed("Harbour")))
    Path("keeper.txt").write_text("The keeper is called Oda.")

    model = smolagents.LiteLLMModel(f"openai/{server.name}", api_base=f"{server.url}/v1", api_key="unused")
    browser = odr.SimpleTextBrowser(
        viewport_size=5120,
        downloads_folder="downloads",
        request_kwargs={"headers": {"User-Agent": "Mine/1"}, "timeout": 300},
        serpapi_key=None,
    )
    kinds = (odr.VisitTool, odr.PageUpTool, odr.PageDownTool, odr.FinderTool, odr.FindNextTool, odr.ArchiveSearchTool)
    searcher = smolagents.ToolCallingAgent(
        [odr.WebSearchTool(browser), *(kind(browser) for kind in kinds), odr.TextInspectorTool(model, 100_000)],
        model,
        name="search_agent",
        description="Searches the web.",
        provide_run_summary=True,
    )
    manager = smolagents.CodeAgent(
        [visualizer, odr.TextInspectorTool(model, 100_000)], model, managed_agents=[searcher]
    )

    plan = """
        found = search_agent("How tall is the tower?")
        print(found, visualizer("sign.png", "What does it say?"), inspect_file_as_text("keeper.txt", "Who?"))
    """
    server.script(
        other=[
            code("\n".join(map(str.strip, plan.strip().splitlines()))),
            call("visit_page", url=address),
            call("find_on_page_ctrl_f", search_string="metres"),
            lambda prompt: call("final_answer", answer=f"Height seen: {'41 metres' in prompt.last}"),
            lambda prompt: f"Picture seen by {prompt.body['model']}: {'data:image' in json.dumps(prompt.body)}",
            lambda prompt: f"Keeper seen: {'Oda' in prompt.last}",
            code("final_answer('It is forty-one metres tall.')"),
        ],
        writer="FINAL ANSWER: 41",
    )
    assert manager.run("How tall is the tower?") == "It is forty-one metres tall."
    memory = manager.write_memory_to_messages(summary_mode=True)
    assert odr.prepare_response("How tall is the tower?", memory, reformulation_model=model) == "41"

    [written] = server.seen_by("writer")
    assert written.body["model"] == server.name
    for finding in ("Height seen: True", "Picture seen by eye: True", "Keeper seen: True"):
        assert finding in written.text


@pytest.fixture
def gaia(server, capsys):
    folder = Path("gaia/2023/validation")
    folder.mkdir(parents=True)
    task = {"task_id": "a", "Question": "Which word?", "Level": "1", "Final answer": "heron", "file_name": ""}
    (folder / "metadata.jsonl").write_text(json.dumps(task))
    server.script(manager=code("final_answer('heron')"), writer="FINAL ANSWER: heron")

    def run(*flags):
        assert main(["gaia", "--run-name", "trial", "--data-dir", "gaia", *flags, *server.flags()]) == 0
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("flags", [["--use-open-models"], ["--use-open-models", "True"]])
def test_the_flag_for_open_models_says_which_model_runs(gaia, server, flags):
    assert f"chooses no model, and this run uses openai/{server.name}." in gaia(*flags)


def test_gaia_asks_for_a_contact_until_it_has_one(gaia, monkeypatch):
    assert "Set ODR_CONTACT" in gaia()
    monkeypatch.setenv("ODR_CONTACT", "me@example.org")
    assert "ODR_CONTACT" not in gaia()
