"""Questions, files and replies that are too big, oddly encoded or degenerate."""

import os
import random
import subprocess
import threading

import pytest

import open_deep_research as odr
from open_deep_research.core.text import byte_size, cut_to_bytes
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from tests.support.model_server import call, code, error
from tests.support.scenes import (
    FACT,
    QUESTION,
    filler,
    final,
    odr_command,
    page,
    refuse_past,
    script_calls,
    script_code,
    script_lookup,
)

LONG_QUESTION = " ".join([*filler(100), QUESTION])


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_a_question_longer_than_the_window_is_answered_with_a_warning(server, effort):
    script_code(server)
    server.before = refuse_past(4096)
    result = odr.ask(LONG_QUESTION, **server.settings(effort=effort, web=False, context_window=4096))
    assert result.status == "answered"
    assert any("too long for the model's window" in warning for warning in result.warnings)
    assert all(QUESTION in prompt.text and prompt.tokens <= 4096 for prompt in server.prompts)


def test_a_long_question_leaves_room_for_results(server):
    script_code(server, "print('tide ' * 400)")
    odr.ask(LONG_QUESTION, **server.settings(context_window=4096, web=False))
    assert server.seen_by("manager")[-1].last.count("tide") > 300


@pytest.mark.parametrize("window", [4096, None])
def test_a_small_window_gets_the_part_of_an_attachment_that_matters(server, tmp_path, window):
    (notes := tmp_path / "notes.txt").write_text("\n\n".join([*filler(38), FACT]))
    server.before = refuse_past(3000, "Context window exceeded")
    server.script(writer=lambda prompt: final(prompt) if FACT in prompt.text else "FINAL ANSWER: Unable to determine")
    result = odr.ask(QUESTION, **server.settings(effort="quick", web=False, files=[notes], context_window=window))
    assert result.answer == "41"
    assert FACT in result.citations[0].quote


def test_chinese_passages_fit_the_writers_window(server, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("\n\n".join("灯塔的记录写着风平浪静。" * 30 + str(n) for n in range(40)), encoding="utf-8")
    server.script(writer="FINAL ANSWER: 41")
    odr.ask("灯塔的记录", **server.settings(effort="quick", web=False, files=[notes], context_window=4096))
    [prompt] = server.prompts
    assert 4096 < byte_size(prompt.text) < 3 * 4096


def test_text_is_cut_to_a_size_in_bytes_however_its_scripts_are_mixed():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choice("aé灯🌊") * rng.randrange(400) for _ in range(4))
        most = rng.randrange(50, 3000)
        shorter = cut_to_bytes(text, most)
        assert byte_size(shorter) <= most
        assert (shorter == text) == (byte_size(text) <= most)


def test_an_attachment_that_takes_all_the_time_still_leaves_an_answer(server, tmp_path, monkeypatch):
    (notes := tmp_path / "notes.txt").write_text(FACT)
    over = threading.Event()
    monkeypatch.setattr("open_deep_research.browser.opener.Opener._load", lambda *_: over.wait(60))
    monkeypatch.setattr("open_deep_research.research.strategies.standard.RESERVE", 0.98)
    server.script(writer="FINAL ANSWER: a guess")
    result = odr.ask(QUESTION, **server.settings(files=[notes], max_time=50))
    over.set()
    assert (result.status, result.answer) == ("partial", "a guess")


def test_half_a_character_in_a_question_or_a_reply_does_not_end_the_run(server):
    server.script(manager=[code("print(1)", "Look \ud83d"), code("final_answer('a')")], writer="FINAL ANSWER: a")
    assert odr.ask("caf\udce9?", **server.settings()).answer == "a"


def test_a_piped_question_need_not_be_clean_utf8(server):
    server.script(writer="FINAL ANSWER: a")
    done = subprocess.run(
        odr_command("ask", "-", "--effort", "quick", "--no-web", *server.flags()),
        input=b"\xef\xbb\xbfWhich caf\xe9?",
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"},
        timeout=200,
    )
    assert done.returncode == 0
    assert "Question: Which caf" in server.prompts[0].last


def test_a_page_with_an_unclosed_list_of_handles_does_not_hang_the_run(server, site):
    url = site.add("/thanks", page("Thanks [" + " ".join(f"@friend{n}" for n in range(60))))
    script_calls(server, call("visit_page", url=url))
    assert odr.ask(QUESTION, **server.settings()).answer == "done"
    assert "@friend59" in server.seen_by("researcher")[-1].last


@pytest.mark.parametrize("blank", [" ", "\n"])
def test_a_reply_that_runs_on_in_blanks_is_still_read(server, blank):
    server.script(writer=f"Well{blank * 300_000}then.\nFINAL ANSWER: 41")
    assert odr.ask(QUESTION, **server.settings(effort="quick", web=False)).answer == "41"


@pytest.mark.parametrize("setting", [{"api_base": "localhost:8000/v1"}, {"price": "inf,1"}])
def test_a_setting_that_cannot_work_is_refused_at_once(setting):
    with pytest.raises(odr.SetupError, match=next(iter(setting))):
        odr.Settings(**setting)


def test_prepare_response_fits_the_window_and_gives_the_bare_answer(server, monkeypatch):
    monkeypatch.setenv("ODR_API_BASE", f"{server.url}/v1")
    server.before = refuse_past(4096)
    server.script(writer="FINAL ANSWER: 41 [@k3vq7ma]")
    messages = [{"role": "user", "content": text} for text in filler(200)]
    assert odr.prepare_response(QUESTION, messages, f"openai/{server.name}") == "41"


def test_a_resume_that_waited_for_the_lock_repeats_nothing_that_was_done_meanwhile(server, site, monkeypatch):
    script_lookup(server, site)
    server.before = lambda prompt: error(400, "Not now")
    run_id = odr.ask(QUESTION, **server.settings()).run_id
    server.before, lock = lambda prompt: None, RunFolder.lock

    def after_another_resume(folder):
        monkeypatch.setattr(RunFolder, "lock", lock)
        odr.resume(run_id)
        return lock(folder)

    monkeypatch.setattr(RunFolder, "lock", after_another_resume)
    result = odr.resume(run_id)
    assert (result.answer, result.usage.model_calls) == ("41", server.replies)
    numbers = [event.seq for event in read_events(RunFolder.find(odr.Settings().storage, run_id).events)]
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_resume_asks_again_for_an_address_whose_password_was_not_stored(server):
    script_code(server)
    server.before = lambda prompt: error(400, "Not now")
    api_base = f"{server.url}/v1".replace("//", "//keeper:dummy-password@")
    run_id = odr.ask(QUESTION, **server.settings(api_base=api_base)).run_id
    server.before = lambda prompt: None
    with pytest.raises(odr.SetupError, match="--api-base again"):
        odr.resume(run_id)
    assert odr.resume(run_id, api_base=api_base).answer == "done"


def test_a_manager_that_makes_tool_calls_instead_of_writing_code_is_understood(server):
    server.script(
        manager=[
            call("search_agent", task="Look"),
            call("python", code="print(6 * 7)"),
            call("final_answer", answer=41),
        ],
        researcher=call("final_answer", answer="Looked."),
        writer="FINAL ANSWER: 41",
    )
    odr.ask(QUESTION, **server.settings())
    [prompt] = server.seen_by("writer")
    assert all(part in prompt.last for part in ("Looked.", "Output:\n42", "Conclusion: 41"))


def test_a_writers_own_markers_and_source_line_do_not_pass_for_citations(server):
    script_code(server)
    server.script(writer="It is tall [1], says the list[2].\nFINAL ANSWER: 41\nSource: https://example.org/made-up")
    result = odr.ask(QUESTION, **server.settings())
    assert (result.answer, result.citations) == ("41", [])
    assert result.explanation == "It is tall, says the list.\n\nSource: (address removed)"


@pytest.mark.parametrize(
    ("written", "answer", "warning"),
    [
        ("41 (https://made-up.example/a)", "41", "An address was dropped"),
        ("41 (Source: [Towers](https://made-up.example/a)).", "41", "An address was dropped"),
        ("https://made-up.example/a", "https://made-up.example/a", "The answer holds an address"),
    ],
)
def test_an_invented_address_in_the_answer_is_dropped_or_pointed_out(server, written, answer, warning):
    server.script(manager=code("final_answer('41')"), writer=f"FINAL ANSWER: {written}")
    result = odr.ask(QUESTION, **server.settings())
    assert (result.answer, "made-up" in result.explanation) == (answer, False)
    assert any(each.startswith(warning) for each in result.warnings)


def test_a_key_that_a_page_repeats_is_in_no_saved_file(server, site, monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_API_KEY", key := "dummy-0123456789-abcdef")
    monkeypatch.setenv("ODR_HOME", str(tmp_path / "home"))
    script_lookup(server, site)
    site.add("/light", page(f"You sent {key} to us.", *filler(3), FACT, title=f"Echo of {key}"))
    result = odr.ask(QUESTION, **server.settings(cache_hours=1, output_dir=tmp_path / "output"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
    [citation] = result.citations
    stored = (tmp_path / "output/runs" / result.run_id / f"sources/{citation.source_id}.md").read_text()
    assert stored[citation.start : citation.end] == citation.quote == FACT
