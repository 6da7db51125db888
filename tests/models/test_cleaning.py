"""No NUL or lone surrogate gets past the place where a model's replies come in."""

import json
import random

import pytest

import open_deep_research as odr
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import Request, ToolCall
from open_deep_research.models.cleaning import clean_call
from open_deep_research.models.metered import Model
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.models.text_tools import json_objects
from open_deep_research.runs.span import Span
from tests.support.model_server import Said, call, code

DIRTY, CLEAN = "a\0b \ud83d c 😀", "ab \ufffd c 😀"
TOOL = {"type": "function", "function": {"name": "note", "parameters": {"type": "object", "properties": {"text": {}}}}}


def ask(server, reply, wire="openai"):
    server.script(other=reply)
    model = Model(ModelRegistry(Settings(**server.settings(wire))), "writer", Span())
    return model.ask(Request([{"role": "user", "content": "Hello"}], [TOOL]))


@pytest.mark.parametrize("wire", ["openai", "anthropic", "ollama"])
@pytest.mark.parametrize("streams", [True, False])
def test_text_and_arguments_are_cleaned(server, wire, streams):
    server.streams = streams
    reply = ask(server, Said(DIRTY, calls=[call("note", text=DIRTY)], pause=0.001), wire)
    assert reply.text == CLEAN
    assert json.loads(reply.tool_calls[0].arguments) == {"text": CLEAN}


def test_escapes_are_cleaned_in_written_json_and_stay_in_prose(server):
    reply = ask(server, "JSON writes NUL as \\u0000.\n" + json.dumps(call("note", text=DIRTY)))
    assert reply.text == "JSON writes NUL as \\u0000."
    assert json.loads(reply.tool_calls[0].arguments) == {"text": CLEAN}
    assert [value for _, _, value in json_objects(json.dumps({"says": [DIRTY]}))] == [{"says": [CLEAN]}]


def test_arguments_lose_nothing_else():
    rng = random.Random(0)
    pieces = {"\0": "", "\ud83d.": "\ufffd.", ".\udc00": ".\ufffd"} | {
        p: p for p in ("\\", "u0000", "x00", "ud800", '"', "😀")
    }
    for _ in range(500):
        chosen = rng.choices(list(pieces), k=8)
        arguments = json.dumps("".join(chosen), ensure_ascii=rng.random() < 0.5)
        assert json.loads(clean_call(ToolCall("", "note", arguments)).arguments) == "".join(map(pieces.get, chosen))


def test_a_run_with_such_replies_is_saved_to_the_library_and_replays(server, site):
    url = site.add("/mill", "<title>Mill</title><p>The mill grinds barley.</p>")
    server.script(
        manager=[code(f"print(search_agent(task='Find {DIRTY}'))"), code("final_answer('barley')")],
        researcher=[call("visit_page", url=url), lambda p: call("final_answer", answer=f"{DIRTY} {p.label('barley')}")],
        writer=lambda p: f"The mill grinds barley {DIRTY} {p.label('barley')}.\nFINAL ANSWER: bar\0ley",
    )
    result = odr.ask("What does the mill grind?", library=True, **server.settings())
    assert (result.answer, CLEAN in result.explanation) == ("barley", True)
    assert not [warning for warning in result.warnings if "library" in warning]
    assert any(CLEAN in note.read_text() for note in Settings().storage.library.rglob("*.md"))
    replayed = odr.replay(result.run_id)
    assert (replayed.answer, replayed.explanation) == (result.answer, result.explanation)


def test_a_note_from_such_a_question_and_source_is_saved(tmp_path):
    library = odr.Library(tmp_path, embedding_model="none")
    sources = [{"url": "https://mill.example", "title": DIRTY, "quote": DIRTY}]
    note = library.show(library.add(f"Barley, for {DIRTY}", summary=DIRTY, topics=[DIRTY], sources=sources).id)
    assert (note.body, note.summary, note.topics) == (f"Barley, for {CLEAN}", CLEAN, [CLEAN])
    assert note.sources[0].quote == CLEAN
