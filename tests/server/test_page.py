"""The dashboard in Chromium, against the real server and a scripted model."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from open_deep_research import Library, ask, write_report
from open_deep_research.cli.main import main
from open_deep_research.core import events
from open_deep_research.runs.log import EventLog
from tests.support import scenes
from tests.support.batches import script_sums, write_questions
from tests.support.dashboard import dashboard
from tests.support.model_server import call, code
from tests.support.reports import TOPIC, TOWERS, echo, script_report

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
PATIENCE = 90


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*FLAGS, "--disable-sync"])
        expect.set_options(timeout=PATIENCE * 1000)
        yield browser
        browser.close()


def write_long_run(output, steps=2500, lanes=10):
    """A stopped run of two events a step, and a few more. Gives its id."""
    run_id = "20260101-090000-abcdef"
    folder = Path(output, "runs", run_id)
    folder.mkdir(parents=True)
    log = EventLog(folder / "events.jsonl")
    log.append(events.RunStarted(version="0", run_id=run_id, kind="ask", question="A long run", settings={}))
    spans = [f"manager-1/researcher-{n}" for n in range(1, lanes + 1)]
    for span in spans:
        log.append(events.SpanStarted(span=span, role="researcher", task="Read the register"))
    for n in range(steps):
        step = {"span": spans[n % lanes], "name": "web_search", "call": str(n)}
        log.append(events.ToolCalled(arguments={"query": f"entry {n}"}, **step))
        log.append(events.ToolEnded(**step))
    return run_id


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """Fails on any error in the console, but for those that match `tab.allowed`, and on any request elsewhere."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    page.set_default_timeout(PATIENCE * 1000)
    errors, addresses, page.allowed = [], [], "$^"
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: addresses.append(request.url))
    yield page
    page.close()
    assert [error for error in errors if not re.search(page.allowed, error)] == []
    assert len({address.split("/")[2] for address in addresses}) == 1


@contextmanager
def serving(tab, **settings):
    with dashboard(**settings) as url:
        try:
            yield url
        finally:
            tab.goto("about:blank")


@pytest.fixture
def gate(server, site):
    """Each researcher opens its page, then waits until this is set."""
    script_report(server, site)
    opened = threading.Event()

    def hold(prompt):
        if prompt.role == "researcher" and prompt.turn:
            opened.wait()

    server.before = hold
    yield opened
    opened.set()


def start_report(tab, url):
    tab.goto(url)
    tab.get_by_label("Report", exact=True).check()
    tab.locator("[type=file]").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Towers."})
    tab.get_by_role("button", name="Options").click()
    tab.get_by_label("Minutes").fill("10")
    tab.get_by_label("Question").fill(TOPIC)
    tab.keyboard.press("Enter")
    expect(tab.locator(".lane[data-role=researcher][data-status=working]")).to_have_count(2)
    expect(tab.locator(".source-list li", has_text="127.0.0.1")).to_have_count(2)
    expect(tab.locator(".run-head")).to_contain_text("With notes.txt")
    expect(tab.locator(".limits")).to_contain_text("of 10m")


def test_a_file_that_the_code_made_is_downloaded_and_its_chart_is_shown(tab, server):
    draw = "from PIL import Image\nImage.new('RGB', (40, 30), 'red').save('chart.png')"
    scenes.script_code(server, f"{draw}\nwith open('page #1.html', 'w') as file: file.write({MARKUP!r})")
    result = ask("Draw it.", **server.settings())
    with serving(tab) as url:
        tab.goto(f"{url}/#/runs/{result.run_id}")
        expect(tab.locator(".prose figure img")).to_have_count(1)
        with tab.expect_download() as download:
            tab.get_by_role("link", name="page #1.html").click()
        assert download.value.suggested_filename == "page #1.html"
        assert Path(download.value.path()).read_text() == MARKUP


def streamed(tab, url):
    """The events that the server has for the finished run on screen."""
    run_id = re.search(r"#/runs/([\w-]+)", tab.url)[1]
    body = tab.request.get(f"{url}/api/research/{run_id}/stream").text()
    return [event for line in re.findall(r"^data: ?(.*)", body, re.MULTILINE) if "seq" in (event := json.loads(line))]


def assert_markup_stayed_text(tab):
    assert tab.locator("main img, main script").count() == 0
    assert tab.evaluate("window.ran") is None


def test_ask_watch_reload_check_a_citation_export_and_follow_up(tab, server, site, gate):
    escaped = MARKUP.replace("<", "&lt;")
    site.add("/north", scenes.page(TOWERS["north"], title=f"North {escaped}"))
    site.add("/south", scenes.page(*scenes.filler(3), f"It says {escaped}", TOWERS["south"]))

    def researcher(prompt):
        name = prompt.task.split()[0]
        if not prompt.turn:
            return call("visit_page", url=f"{site.url}/{name}")
        return call("final_answer", answer=f"{TOWERS[name]} {prompt.label(TOWERS[name])}")

    server.script(researcher=researcher)
    with serving(tab, **server.settings()) as url:
        start_report(tab, url)
        steps = tab.locator(".lane[data-role=researcher] .step")
        before = steps.all_inner_texts()
        assert [text.rpartition("/")[2] for text in before] == ["north", "south"]
        tab.reload()
        expect(steps).to_have_text(before, use_inner_text=True)
        expect(tab.locator(".sources")).to_contain_text("North <img src=x")
        assert_markup_stayed_text(tab)

        # The board that lived through the reload goes on to the end, with each event once.
        board = tab.locator(".board").element_handle()
        gate.set()
        expect(tab.locator(".prose")).to_contain_text(TOWERS["north"])
        recorded = streamed(tab, url)
        board.wait_for_element_state("hidden")
        tab.evaluate("new Promise(requestAnimationFrame)")
        assert board.get_attribute("data-events") == str(len(recorded))

        marker = tab.locator(".prose .cite").nth(1)
        marker.press("Enter")
        expect(tab.locator(".reader mark")).to_contain_text(TOWERS["south"])
        expect(tab.locator(".reader mark")).to_be_in_viewport()
        expect(tab.locator(".verdicts .badge")).to_have_text("Supported")
        expect(tab.locator(".source-text")).to_contain_text("window.ran=1")
        assert_markup_stayed_text(tab)
        tab.keyboard.press("Escape")
        expect(marker).to_be_focused()
        marker.click()
        tab.reload()
        expect(tab.locator(".reader mark")).to_contain_text(TOWERS["south"])
        tab.get_by_label("Close").click()

        tab.get_by_text("Export").click()
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Markdown").click()
        assert TOWERS["north"] in Path(download.value.path()).read_text()

        tab.get_by_role("link", name="Replay").click()
        tab.get_by_label("16×").check()
        expect(tab.locator(".board")).to_have_attribute("data-events", str(len(recorded)))
        tab.get_by_label("Position").fill("1")
        expect(tab.locator(".lane")).to_have_count(0)

        tab.get_by_role("link", name="Result").click()
        scenes.script_code(server)
        tab.get_by_label("Follow-up question").fill("Which is older?")
        tab.keyboard.press("Enter")
        expect(tab.locator(".prose .answer")).to_contain_text("done")
        tab.locator(".thread a").click()
        expect(tab.locator("h1")).to_have_text("Towers")


def test_stop_lose_the_server_and_resume(tab, server, gate):
    tab.allowed = "Failed to load resource: net::"
    with dashboard(**server.settings()) as url:
        start_report(tab, url)
        tab.get_by_role("button", name="Stop").click()
        tab.get_by_role("button", name="Resume").click()
        expect(tab.locator(".lane[data-role=researcher][data-status=working]")).to_have_count(2)
    tab.get_by_role("link", name="History", exact=True).click()
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    gate.set()
    with serving(tab, port=int(url.rpartition(":")[2]), **server.settings()):
        tab.get_by_role("button", name="Try again").click()
        expect(tab.locator(".entry .badge")).to_have_text("Interrupted")
        tab.route("**/stream?*", lambda route: route.abort())
        tab.get_by_role("link", name=TOPIC).click()
        expect(tab.get_by_text("Reconnecting…")).to_be_visible()
        tab.unroute("**/stream?*")
        expect(tab.locator(".source-list li", has_text="127.0.0.1")).to_have_count(2)
        expect(tab.get_by_text("Reconnecting…")).to_be_hidden()
        tab.get_by_role("button", name="Resume").click()
        expect(tab.locator(".prose")).to_contain_text(TOWERS["south"])
        tab.get_by_text("How it was researched").click()
        expect(tab.locator(".lane[data-role=researcher][data-status=done]")).to_have_count(2)
        expect(tab.locator(".step", has_text="/north")).to_have_count(1)


def test_library_search_and_graph_on_a_phone(tab):
    tab.set_viewport_size({"width": 375, "height": 700})
    with serving(tab) as url:
        tab.goto(f"{url}/#/library")
        expect(tab.get_by_text("Your library is empty")).to_be_visible()
        fact = "Ilse Varrick designed Marrow Point Lighthouse."
        Library().add(fact, kind="finding", sources=[{"url": "javascript:window.ran=1", "title": "Log", "quote": fact}])
        Library().add(f"Puffins nest here. {MARKUP}", title=f"Puffins {MARKUP}", topics=["birds"])
        tab.get_by_label("Search the library").fill("puffins")
        expect(tab.locator(".note h2")).to_have_text([f"Puffins {MARKUP}"])
        tab.reload()
        expect(tab.locator(".note h2")).to_have_text([f"Puffins {MARKUP}"])
        assert_markup_stayed_text(tab)
        assert tab.evaluate("document.documentElement.scrollWidth") == 375
        tab.get_by_label("Graph", exact=True).check()
        tab.get_by_label("Marrow Point Lighthouse").press("Enter")
        expect(tab.locator(".relations blockquote")).to_have_text(fact)
        expect(tab.locator(".relations a:not([href^='#/'])")).to_have_count(0)


def test_a_wrong_answer_in_a_batch_leads_to_its_run(tab, server):
    script_sums(server)
    write_questions(2, t1={"answer": "3"})
    assert main(["batch", "sums.jsonl", *server.flags()]) == 0
    with serving(tab) as url:
        tab.goto(f"{url}/#/batches")
        tab.get_by_role("link", name="sums").click()
        tab.get_by_label("Missed 1").check()
        expect(tab.locator(".compared dd")).to_have_text(["2", "3"])
        tab.get_by_role("link", name="twice #1#").click()
        expect(tab.locator(".prose .answer")).to_contain_text("2")


def test_a_token_is_asked_for_and_a_long_run_stays_small(tab):
    tab.allowed = "status of 40[14]"
    run_id, token = write_long_run("output"), "a-token-for-this-test"
    with serving(tab, token=token) as url:
        tab.goto(f"{url}/#/runs/{run_id}")
        tab.get_by_label("Token").fill(token)
        tab.keyboard.press("Enter")
        expect(tab.locator(".board")).to_have_attribute("data-events", "5011")
        expect(tab.get_by_role("button", name="Resume")).to_be_visible()
        expect(tab.locator(".step")).to_have_count(50)
        lane = tab.locator(".lane").first
        for _ in range(5):
            lane.get_by_role("button", name="earlier steps").click()
        expect(lane.locator(".step")).to_have_count(50)
        expect(lane.locator(".step").first).to_have_text("Search entry 0")
        tab.goto(f"{url}/#/runs/20260101-090000-000000")
        expect(tab.get_by_role("heading", name="Not found")).to_be_visible()


def test_indexing_shows_how_far_it_is(tab):
    run_id = write_long_run("output", steps=0, lanes=0)
    log = EventLog(Path("output", "runs", run_id, "events.jsonl"), written=1)
    log.append(events.Indexing(collection=MARKUP, stage="text", done=3, total=28, percent=40))
    with serving(tab) as url:
        tab.goto(f"{url}/#/runs/{run_id}")
        expect(tab.locator(".progress")).to_contain_text(f"Indexing the documents{MARKUP}: 3 of 28 files")
        expect(tab.locator(".progress .meter div").first).to_have_attribute("style", "width: 40%;")


def test_a_computation_shows_its_code_and_leads_to_its_inputs(tab, server, site):
    url = site.add("/light", scenes.page(scenes.FACT))
    counting = f"words = read_source({url!r}).split()\nprint(len(words) * len(words) * 3)"
    server.script(
        manager=[code(counting), code("final_answer('Counted.')")],
        writer=lambda prompt: f"It is counted {re.search(r'result: (.{10})', prompt.last)[1]}.\nFINAL ANSWER: many",
    )
    result = ask("How many?", **server.settings())
    with serving(tab) as address:
        tab.goto(f"{address}/#/runs/{result.run_id}?cite=1")
        expect(tab.locator(".reader pre")).to_have_text(counting)
        tab.locator(".reader .about .cite").click()
        expect(tab.locator(".reader mark")).to_contain_text(scenes.FACT)


def test_the_tally_of_claims_counts_those_that_were_removed(tab, server, site):
    script_report(server, site)
    server.script(report=lambda prompt: f"{echo(prompt)}\n\nWhales pass 317 times a year.", repair="1: DELETE")
    result = write_report(TOPIC, library=False, **server.settings())
    with serving(tab) as address:
        tab.goto(f"{address}/#/runs/{result.run_id}")
        expect(tab.locator(".legend li", has_text="Removed")).to_have_text("Removed as unsupported1")
