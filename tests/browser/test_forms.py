import random
import re

import pytest

import open_deep_research as odr
from open_deep_research import SimpleTextBrowser
from open_deep_research.browser.actions import Click, Fill, Submit, split_actions, with_actions
from open_deep_research.browser.chromium import find_browser
from tests.support.form_site import FormSite
from tests.support.model_server import call, code
from tests.support.site import Response

BROWSER = find_browser(None)
PROSE = f"<p>{'Water voles dig their burrows in the banks of slow rivers. ' * 6}</p>"

needs_chromium = pytest.mark.skipif(not BROWSER, reason="needs Chromium and the render extra")


@pytest.fixture
def harbour():
    with FormSite(seed=1) as running:
        yield running


def browser(**settings):
    return SimpleTextBrowser(allow_host="127.0.0.1", **{"browser": BROWSER} | settings)


def posts(site):
    return [request for request in site.requests if request.method == "POST"]


def test_a_get_form_is_sent_by_its_address(harbour):
    reader, (name, port, tons) = browser(browser="none"), harbour.vessels[7]
    view = reader.visit_page(f"{harbour.url}/vessels")
    assert "To send a GET form" in view
    address = re.search(r"\[Form: GET (\S+)", view)[1]
    assert f"|{tons}|" in reader.visit_page(f"{address}&q={name}&port={port}").replace(" ", "")


def test_a_view_for_a_goal_keeps_the_form(site):
    url = site.add("/", f"<html><main><form><input name=q><input name=r></form>{PROSE * 40}<p>Otters swim.</p></main>")
    assert "[Form: GET" in browser().visit_page(url, goal="otters")


def test_without_the_flag_a_button_is_named_and_nothing_is_clicked_or_posted(harbour):
    reader = browser()
    note = "There may be more behind the button “Load more”. Clicking needs --interactive."
    assert note in reader.visit_page(f"{harbour.url}/wrecks")
    assert note in reader.views.brief(reader.opener.evidence.shown)
    assert "need --interactive" in reader.visit_page(f"{harbour.url}/cargo#do:year=2019")
    assert [request.path for request in harbour.requests] == ["/wrecks"]


def test_without_a_browser_an_empty_table_is_explained(harbour):
    view = browser(browser="none").visit_page(f"{harbour.url}/lights")
    assert "A table or container on the page is empty" in view
    assert '"render" extra' in view


@needs_chromium
def test_an_empty_table_is_rendered_unasked(harbour):
    view = browser().visit_page(f"{harbour.url}/lights")
    assert harbour.lights[5][0] in view
    assert "empty" not in view


@needs_chromium
def test_rendering_can_be_asked_for_and_leaves_the_plain_page_as_it_is(site):
    url, reader = site.add("/", f"<html>{PROSE}<div id=x></div><script>x.append(6 * 7, ' voles')</script>"), browser()
    assert "42 voles" in reader.visit_page(f"{url}#do:render")
    view = reader.visit_page(url)
    assert "42 voles" not in view
    assert view.endswith(f"visit {url}#do:render")


@needs_chromium
def test_a_button_is_clicked_as_the_hint_says(harbour):
    reader = browser(interactive=True)
    once = re.search(r"To click a button, visit (\S+)", reader.visit_page(f"{harbour.url}/wrecks"))[1]
    view = reader.visit_page(once)
    assert view.count("wrecked in") == 20
    assert f"visit {once}&times=2 " in view
    view = reader.visit_page(f"{once}&times=20")
    assert view.count("wrecked in") == len(harbour.wrecks)
    assert "clicked 3 times, and then it was gone" in view
    assert "There may be more" not in view


@needs_chromium
def test_a_post_form_is_sent_once_with_its_cookie(harbour):
    reader = browser(interactive=True)
    for written in ("port=Corrin Sound&year=2019", "port=Corrin+Sound&year=2019"):
        assert f"{harbour.cargo['p3', 2019]} tonnes" in reader.visit_page(f"{harbour.url}/cargo#do:{written}")
    assert len(posts(harbour)) == 1


@needs_chromium
def test_a_button_among_a_forms_results_is_clicked_after_the_form_is_sent(harbour):
    harbour.add(
        "/ask", f"<html><meta charset=utf-8>{PROSE}<form method=post action=/sent><input name=q><input name=r></form>"
    )
    harbour.add("/sent", Response(status=303, headers={"Location": "/wrecks"}))
    reader = browser(interactive=True)
    hint = re.search(r"To click a button, visit (\S+)", reader.visit_page(f"{harbour.url}/ask#do:q=Zürich"))
    assert reader.visit_page(hint[1]).count("wrecked in") == 20
    assert posts(harbour)[0].body == b"q=Z%C3%BCrich&r="


@needs_chromium
@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("login#do:word=x", "password or payment"),
        ("login#do:click=Enter", "password or payment"),
        ("pay#do:n=1", "password or payment"),
        ("away#do:q=1", "deny list"),
        ("cargo#do:port=Atlantis", "Its options: Aldermouth, Brackwater"),
        ("cargo#do:click=Go", "The buttons: Show"),
    ],
)
def test_what_may_not_or_cannot_be_done_sends_nothing(harbour, path, error):
    harbour.add("/pay", f"<html>{PROSE}<form id=f method=post><input name=n></form><input form=f autocomplete=cc-csc>")
    harbour.add("/away", f"<html>{PROSE}<form method=post action=/denied><input name=q></form>")
    assert error in browser(interactive=True, deny="127.0.0.1/denied").visit_page(f"{harbour.url}/{path}")
    assert posts(harbour) == []


@needs_chromium
def test_a_state_is_cited_and_replays_with_no_browser(harbour, server, monkeypatch):
    address, tonnes = f"{harbour.url}/cargo#do:port=p3&year=2019", str(harbour.cargo["p3", 2019])

    def answer(prompt):
        label = prompt.label(tonnes)
        return f"{tonnes} tonnes {label}"

    server.script(
        manager=[
            code("print(search_agent('Cargo of Corrin Sound in 2019?'))"),
            lambda p: code(f"final_answer({answer(p)!r})"),
        ],
        researcher=[call("visit_page", url=address), lambda prompt: call("final_answer", answer=answer(prompt))],
        writer=[lambda prompt: f"It handled {answer(prompt)}.\nFINAL ANSWER: {tonnes}"],
    )
    settings = server.settings() | {"allow_host": "127.0.0.1", "browser": BROWSER, "interactive": True}
    result = odr.ask("How much cargo did Corrin Sound handle in 2019?", **settings)
    assert [citation.url for citation in result.citations] == [address]
    harbour.requests.clear()
    monkeypatch.delattr("playwright.sync_api.sync_playwright")
    assert odr.replay(result.run_id).citations == result.citations
    assert harbour.requests == []


def test_actions_survive_being_written_in_an_address():
    chance = random.Random(0)
    for _ in range(200):
        name, value, label = ("x" + "".join(chance.choices("a &=#+%)é#do:", k=6)) for _ in range(3))
        actions = [Fill(name, value), Submit(), Click(label, chance.randint(1, 50))]
        assert split_actions(with_actions("https://example.org/?a=1", actions)) == ("https://example.org/?a=1", actions)
