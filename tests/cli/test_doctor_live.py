"""`odr doctor --live`, with every service on loopback."""

import json
import threading
import time
from types import SimpleNamespace

import pytest

from open_deep_research.cli.main import main
from tests.support.archive_fakes import FakeWayback
from tests.support.model_server import ModelServer, Said, call, error
from tests.support.search_fakes import FakeDdgs, FakeSerper, FakeWikipedia
from tests.support.site import Response


def able(prompt):
    if prompt.schema:
        return json.dumps({"word": prompt.schema["properties"]["word"]["enum"][0]})
    return call("get_depth", lake="Oru") if "Oru" in prompt.text else "Red."


@pytest.fixture
def world(site, monkeypatch, capsys):
    with ModelServer() as server, FakeWayback() as archive:
        server.script(other=able)
        archive.install(monkeypatch).capture("https://example.com/", "20200102", "An example.")

        def printed(*flags):
            exit_code = main(["doctor", "--live", *server.flags()[:4], *flags])
            return exit_code, capsys.readouterr().out

        def doctor(*flags):
            exit_code, text = printed("--json", *flags)
            return exit_code, json.loads(text)

        yield SimpleNamespace(
            server=server,
            archive=archive,
            wikipedia=FakeWikipedia(site).install(monkeypatch),
            serper=FakeSerper(site).install(monkeypatch),
            ddgs=FakeDdgs().install(monkeypatch),
            printed=printed,
            doctor=doctor,
        )


def named(findings, name):
    return [finding for finding in findings if finding["name"] == name]


def only_problem(world, *flags):
    exit_code, findings = world.doctor(*flags)
    assert exit_code == 1
    [problem] = [finding for finding in findings if finding["status"] == "problem"]
    return problem


def test_each_service_is_asked_once_and_no_cache_stands_in(world, monkeypatch):
    monkeypatch.setenv("ODR_CACHE_HOURS", "24")
    for times in (1, 2):
        exit_code, findings = world.doctor()
        assert exit_code == 0
        assert [finding["name"] for finding in findings[:5]] == ["wikipedia", "search", "search", "archive", "model"]
        assert {finding["status"] for finding in findings[:7]} == {"ok"}
        asked = [world.wikipedia.queries, world.serper.queries, world.ddgs.queries, world.archive.asked]
        assert list(map(len, asked)) == [times] * 4
        assert len(world.server.prompts) == 2 * times


def test_the_services_are_tried_side_by_side(world):
    meeting = threading.Barrier(3, timeout=25)

    def once_all_have_come(hits):
        return lambda query: (meeting.wait(), hits)[1]

    for fake in (world.wikipedia, world.serper, world.ddgs):
        fake.hits = once_all_have_come(fake.hits)
    assert world.doctor()[0] == 0


def test_every_role_and_the_fallback_are_tried(world):
    flags = ["--writer-model", "openai/pen", "--vision-model", "openai/eye", "--fallback-model", "openai/spare"]
    _, findings = world.doctor(*flags)
    assert [finding["detail"].partition(")")[0] for finding in named(findings, "model")] == [
        f"openai/{world.server.name} (manager, researcher, planner, verifier",
        "openai/pen (writer",
        "openai/spare (fallback",
        "openai/eye (vision",
    ]
    [seen] = [prompt for prompt in world.server.prompts if prompt.body["model"] == "eye"]
    assert "data:image/png" in json.dumps(seen.body)


def test_a_broken_fallback_is_named_with_its_flag(world):
    world.server.before = lambda prompt: prompt.body["model"] == "spare" and error(404, "No such model: spare")
    problem = only_problem(world, "--fallback-model", "openai/spare")
    assert "No such model: spare" in problem["detail"]
    assert "--fallback-model" in problem["remedy"]


@pytest.mark.parametrize(
    ("status", "words", "remedy"),
    [
        (401, "This key was revoked", "key"),
        (402, "Top up your wallet", "account"),
        (429, "Five a minute", "ODR_REQUESTS_PER_MINUTE"),
        (503, "Back at noon", "server is up"),
    ],
)
def test_a_model_fails_in_its_own_words_and_is_not_retried(world, status, words, remedy):
    world.server.script(other=error(status, words))
    problem = only_problem(world)
    assert words in problem["detail"]
    assert remedy in problem["remedy"]
    assert len(world.server.prompts) == 1


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        ('<tool_call>{"name": "get_depth", "arguments": {"lake": "Oru"}}</tool_call>', "ok", "as text"),
        ("It is deep.", "missing", "did not call"),
        (Said("Let me think", cut_off=True), "missing", "used up"),
    ],
)
def test_it_says_how_a_model_takes_tools(world, reply, status, words):
    world.server.script(other=reply)
    [finding] = named(world.doctor()[1], "tool calls")
    assert finding["status"] == status
    assert words in finding["detail"]


@pytest.mark.parametrize(
    ("flags", "status", "exit_code"),
    [([], "missing", 0), (["--max-cost", "2"], "problem", 1), (["--max-cost", "2", "--price", "3,15"], "ok", 0)],
)
def test_an_unknown_price_is_a_problem_only_under_a_cap(world, flags, status, exit_code):
    found_code, findings = world.doctor(*flags)
    assert found_code == exit_code
    assert named(findings, "price")[0]["status"] == status
    assert named(findings, "model")[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("state", "words", "remedy"),
    [
        ("bad_key", "Unauthorized.", "mend its key"),
        ("quota", "Not enough credits", "add credit"),
        ("slow_down", "Too many requests", "SERPER_REQUESTS_PER_MINUTE"),
        ("down", "It said: Bad gateway", "connection"),
        (Response("<style>p {}</style><p>Sign in to the hotel's network</p>"), "It said: Sign in", "connection"),
    ],
)
def test_a_search_provider_fails_in_its_own_words_and_is_not_retried(world, state, words, remedy):
    world.serper.state = state
    problem = only_problem(world)
    assert words in problem["detail"]
    assert remedy in problem["remedy"]
    assert len(world.serper.queries) == 1


def test_finding_nothing_for_a_common_word_is_a_problem(world):
    world.ddgs.hits = []
    assert "ddgs cannot be used: it found nothing" in only_problem(world)["detail"]


def test_a_provider_without_its_key_does_not_hide_the_others(world):
    assert "TAVILY_API_KEY" in only_problem(world, "--search", "tavily,serper")["detail"]
    assert len(world.serper.queries) == 1


def test_wikipedias_refusal_asks_for_a_contact_which_is_then_sent(world, monkeypatch):
    world.wikipedia.state = Response("Please respect our robot policy.", 403)
    problem = only_problem(world)
    assert "respect our robot policy" in problem["detail"]
    assert problem["remedy"].startswith("set ODR_CONTACT")
    monkeypatch.setenv("ODR_CONTACT", "me@example.org")
    assert not only_problem(world)["remedy"].startswith("set ODR_CONTACT")
    assert "me@example.org" in world.wikipedia.requests[-1].headers["user-agent"]


def test_a_busy_archive_is_not_waited_for(world):
    world.archive.faults["availability"] = [Response("Slow down, please.", 429)]
    assert "Slow down, please." in only_problem(world)["detail"]
    assert world.archive.asked == ["availability"]


def test_silent_services_are_given_up(world):
    released = threading.Event()
    world.doctor()  # The libraries load here, outside the short time-out.
    world.serper.hits = lambda query: released.wait(60) and []
    world.server.script(other=lambda prompt: released.wait(60) and "Late.")
    started = time.monotonic()
    _, findings = world.doctor("--timeout", "2")
    released.set()
    assert time.monotonic() - started < 25
    assert "serper did not answer in 2 s" in named(findings, "search")[0]["detail"]
    assert "--timeout" in named(findings, "model")[0]["remedy"]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_keys_that_services_quote_are_not_printed(world, monkeypatch, flags):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-model-key-0123")
    world.server.script(other=error(400, "dummy-model-key-0123 is odd"))
    # The quotation is cut inside the second key.
    world.serper.state = Response(f"\x1b[2J{world.serper.key} {'x' * 270} {world.serper.key} and more", 401)
    _, text = world.printed(*flags)
    assert "REDACTED is odd" in text
    assert "dummy-" not in text
    assert "\x1b" not in text


def test_with_the_web_off_only_the_models_are_tried(world, site):
    assert world.doctor("--no-web")[0] == 0
    assert site.requests + world.archive.requests + world.ddgs.queries == []
    assert len(world.server.prompts) == 2
