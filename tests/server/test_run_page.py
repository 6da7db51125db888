"""The run page in Chromium: steering, the ways on from a bad end, and the source reader."""

# ruff: noqa: F811
import re
import time

from playwright.sync_api import expect

from open_deep_research import Settings, ask
from open_deep_research.citations.numbering import citation_of
from open_deep_research.core import events
from open_deep_research.core.evidence import Document, Passage, Source
from open_deep_research.core.result import Claim, Report, Result
from open_deep_research.runs.folder import RunFolder
from tests.server.test_api import stored_run
from tests.server.test_dead_ends import private_folder, script_lookup_or_nothing
from tests.server.test_page import MARKUP, assert_markup_stayed_text, browser, gate, serving, tab  # noqa: F401
from tests.support.model_server import ModelServer, error
from tests.support.reports import TOPIC, TOWERS
from tests.support.scenes import QUESTION, final, script_lookup

PHONE = {"width": 390, "height": 844}
CLAIMS = {
    "The north tower is 41 metres tall.": "supported",
    "The north tower was lit in 1871.": "supported",
    "The north tower is the oldest of all.": "partly supported",
}
REGISTER = f"""# Towers

| Tower | Height | Note |
|---|---:|---|
| North | 41 | lit \\| 1871 |
| South | | {MARKUP} |

That is all."""


def submit(tab, url, question=QUESTION, budget=None):
    tab.goto(url)
    if budget:
        tab.get_by_role("button", name="Options").click()
        tab.get_by_label("Budget in dollars").fill(budget)
    tab.get_by_label("Question").fill(question)
    tab.keyboard.press("Enter")


def stored_report():
    """A long report whose last three claims cite one row of a table. Gives its address within the page."""
    folder, _ = stored_run()
    source = Source("https://towers.example/", Document(REGISTER, "Register"), "2026-01-01")
    folder.save_source(source)
    start, end = REGISTER.index("| North"), REGISTER.index("\n| South")
    citation = citation_of(Passage(source, start, end))
    body = "Filler.\n\n" * 40 + " ".join(f"{claim[:-1]} [1]." for claim in CLAIMS)
    claims = [Claim(text=text, status=status, reason="", citations=[1]) for text, status in CLAIMS.items()]
    report = Report(title="Towers: a history", body=body)
    folder.save_result(Result(status="answered", report=report, citations=[citation], claims=claims))
    return f"#/runs/{folder.id}"


def test_a_plan_is_edited_and_a_remark_reaches_the_writer(tab, server, gate):
    with serving(tab, **server.settings(library=False)) as url:
        tab.goto(url)
        tab.get_by_label("Report", exact=True).check()
        tab.get_by_label("Check the plan first").check()
        tab.get_by_role("button", name="Options").click()
        tab.get_by_label("Report length").select_option("short")
        tab.get_by_label("Question").fill(TOPIC)
        tab.keyboard.press("Enter")
        expect(tab.locator(".run-head .badge")).to_have_text("Waiting")
        assert server.seen_by("researcher") == []
        tab.get_by_label("Remove the subtopic").first.click()
        tab.get_by_role("button", name="Add a subtopic").click()
        tab.get_by_label("What to find out").last.fill("east tower: what is known?")
        tab.get_by_role("button", name="Approve").click()
        expect(tab.locator(".plan li")).to_have_text(["south", "east tower: what is known?"])

        tab.get_by_label("Remark", exact=True).fill(f"Be brief. {MARKUP}")
        tab.keyboard.press("Enter")
        expect(tab.locator(".said li")).to_contain_text("Be brief.")
        assert_markup_stayed_text(tab)
        gate.set()
        expect(tab.locator(".prose")).to_contain_text(TOWERS["east"][:-1])
        assert "Be brief." in server.seen_by("report")[0].last
        assert "400 words" in server.seen_by("report")[0].text
        tab.get_by_text("How it was researched").click()
        expect(tab.locator(".said .small")).to_have_text("Your remark · read")
        expect(tab.locator(".lane[data-status=stopped]")).to_have_count(0)


def test_a_small_budget_is_explained_and_can_be_raised(tab, server, site):
    script_lookup_or_nothing(server, site)
    with serving(tab, **server.settings(price="2,8", max_cost=5)) as url:
        submit(tab, url, budget="0.003")
        expect(tab.locator(".ways-on")).to_contain_text(re.compile(r"budget of \$0.003 stopped.*kept back"))
        tab.get_by_label("New budget in dollars").fill("9")
        tab.get_by_role("button", name="Go on").click()
        expect(tab.get_by_role("alert")).to_have_text("This server allows at most $5.00.")
        tab.get_by_label("New budget in dollars").fill("0.5")
        tab.get_by_role("button", name="Go on").click()
        expect(tab.locator(".answer")).to_contain_text("41")
        expect(tab.locator(".ways-on")).to_have_count(0)
        expect(tab.locator(".next-step")).to_contain_text("a budget of $0.50")
        tab.get_by_label("Follow-up question").fill("And its lamp?")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("heading", name="And its lamp?")).to_be_visible()
        assert RunFolder.find(Settings().storage, tab.url.rpartition("/")[2]).settings()["max_cost"] == 0.5


def test_a_dead_server_is_named_and_the_question_can_be_asked_again(tab, server, site, monkeypatch):
    monkeypatch.setattr("open_deep_research.core.budget.Budget.sleep", lambda self, seconds: None)
    script_lookup(server, site)
    with ModelServer() as gone:
        dead = f"{gone.url}/v1"
    failed = ask(QUESTION, **server.settings(api_base=dead))
    with serving(tab, **server.settings()) as url:
        tab.goto(f"{url}/#/runs/{failed.run_id}")
        expect(tab.get_by_role("alert")).to_contain_text(dead)
        tab.get_by_role("button", name="Ask again").click()
        expect(tab.locator(".answer")).to_contain_text("41")
        assert failed.run_id not in tab.url


def test_the_page_says_that_a_follow_up_cannot_search_other_documents(tab, server):
    server.script(writer=final)
    earlier = ask(QUESTION, **server.settings(docs=private_folder(), effort="quick"))
    with serving(tab, **server.settings()) as url:
        tab.goto(f"{url}/#/runs/{earlier.run_id}")
        expect(tab.locator(".next-step")).to_contain_text("cannot search private")


def test_a_draft_keeps_its_choices_and_a_corrupt_file_is_not_green(tab, server, site):
    script_lookup(server, site)
    corrupt = {"name": "survey.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.7\nnot really"}
    with serving(tab, **server.settings(price="2,8")) as url:
        tab.goto(url)
        tab.get_by_label("Question").fill(QUESTION)
        tab.get_by_label("Report", exact=True).check()
        tab.get_by_role("button", name="Options").click()
        tab.get_by_label("Budget in dollars").fill("0.7")
        tab.reload()
        tab.locator("[type=file]").set_input_files(corrupt)
        tab.get_by_role("link", name="History").click()
        expect(tab.get_by_role("heading", name="History")).to_be_visible()
        tab.get_by_role("link", name="Ask", exact=True).first.click()
        expect(tab.locator(".files li")).to_have_text("survey.pdf")
        expect(tab.get_by_label("Report", exact=True)).to_be_checked()
        expect(tab.get_by_label("Budget in dollars")).to_have_value("0.7")

        tab.get_by_label("Answer", exact=True).check()
        tab.get_by_role("button", name="Research").click()
        expect(tab.locator(".finished .run-head .badge[data-tone=warn]")).to_have_text("Answered, with 1 warning")
        expect(tab.locator("article .notice")).to_contain_text("survey.pdf")
        tab.get_by_role("link", name="Ask", exact=True).click()
        expect(tab.get_by_label("Question", exact=True)).to_have_value("")
        expect(tab.locator(".files li")).to_have_count(0)


def test_a_refusal_is_shown_in_plain_words(tab, server):
    tab.allowed = "422"
    with serving(tab, **server.settings()) as url:
        submit(tab, url, "x" * 20_001)
        expect(tab.get_by_role("alert")).to_have_text("The question is too long: it can have at most 20,000 characters")


def test_a_resumed_run_shows_its_whole_time_and_no_agent_as_stopped(tab, server, site):
    script_lookup(server, site)
    failures = [error(400, "No.")]

    def fail_slowly(prompt):
        if prompt.role == "manager" and prompt.turn and failures:
            time.sleep(2)
            return failures.pop()
        return None

    server.before = fail_slowly
    failed = ask(QUESTION, **server.settings())
    with serving(tab, **server.settings()) as url:
        tab.goto(f"{url}/#/runs/{failed.run_id}")
        tab.get_by_role("button", name="Resume").click()
        tab.get_by_text("How it was researched").click()
        expect(tab.locator(".lane[data-status=done]")).to_have_count(3)
        shown = re.search(r"(\d+)s ·", tab.locator(".run-head .facts").inner_text())[1]
        assert int(shown) >= int(failed.usage.seconds) >= 2


def test_an_older_log_of_a_resume_shows_its_finished_agent_as_done(tab):
    folder, log = stored_run()
    result = Result(status="answered", answer="41")
    log.append(events.SpanStarted(span="manager-1", role="manager", task=""))
    log.append(events.SpanEnded(span="manager-1"))
    log.append(events.RunResumed(settings={}))
    log.append(events.Notice(span="manager-1", message="Going through it again"))
    log.append(events.RunEnded(result=result))
    folder.save_result(result)
    with serving(tab) as url:
        tab.goto(f"{url}/#/runs/{folder.id}")
        tab.get_by_text("How it was researched").click()
        expect(tab.locator(".headline")).to_have_text("Finished")
        expect(tab.locator(".lane")).to_have_attribute("data-status", "done")


def test_the_clicked_verdict_comes_first_and_back_closes_the_source_on_a_phone(tab):
    tab.set_viewport_size(PHONE)
    with serving(tab) as url:
        tab.goto(f"{url}/#/history")
        tab.goto(address := f"{url}/{stored_report()}")
        for marker, claim in zip(range(3), CLAIMS, strict=True):
            tab.locator(".prose .cite").nth(marker).click()
            expect(tab.locator(".verdicts .claim").first).to_have_text(claim)
            place = tab.evaluate("scrollY")
            tab.go_back()
            expect(tab.locator(".reader")).to_be_hidden()
            assert tab.url == address
            assert tab.evaluate("scrollY") == place > 0
        tab.locator(".cited .cite").click()
        expect(tab.locator(".verdicts .badge").first).to_have_text("Partly supported")
        tab.get_by_label("Close").click()
        expect(tab).to_have_url(address)
        tab.go_back()
        expect(tab.get_by_role("heading", name="History", exact=True)).to_be_visible()


def test_a_sources_table_is_a_table_and_a_download_has_the_title(tab):
    with serving(tab) as url:
        tab.goto(f"{url}/{stored_report()}?cite=1")
        expect(tab.locator(".reader th")).to_have_text(["Tower", "Height", "Note"])
        expect(tab.locator(".reader td")).to_have_text(["North", "41", "lit | 1871", "South", "", MARKUP])
        expect(tab.locator(".reader mark")).to_have_text(["North", "41", "lit | 1871"])
        assert_markup_stayed_text(tab)
        tab.get_by_text("Export").click()
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Markdown").click()
        assert download.value.suggested_filename == "Towers-a-history.md"
