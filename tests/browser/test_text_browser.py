import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from open_deep_research import SimpleTextBrowser
from tests.support.scenes import FACT, filler, page
from tests.support.site import Response


@pytest.fixture
def browser():
    return SimpleTextBrowser(allow_host="127.0.0.1")


@pytest.mark.parametrize("seed", range(5))
def test_paging_shows_every_character_once_in_pages_of_bounded_size(browser, site, seed):
    pick = random.Random(seed).choice
    text = "".join(pick(["word ", "Sentence. ", "\n\n", "東京" * 900, "\n# Head\n", "x" * 3000]) for _ in range(120))
    browser.visit_page(site.add("/a.txt", Response(text, content_type="text/plain")))
    pages = [browser.viewport]
    while "end of the document" not in browser.page_down():
        pages.append(browser.viewport)
    assert "".join("".join(pages).split()) == "".join(text.split())
    assert max(map(len, pages)) < 7000
    browser.page_up()
    assert browser.viewport == pages[-2]


def test_a_failed_visit_leaves_no_old_text(browser, site):
    browser.visit_page(site.add("/old", page(*filler(40))))
    browser.visit_page(f"{site.url}/gone")
    assert "404" in browser.error
    assert browser.page_down() == browser.viewport == browser.error
    assert browser.find_on_page("harbour") is None


def test_visits_from_several_threads_each_get_their_own_page(browser, site):
    urls = [site.add(f"/{n}", page(f"Number {n}.")) for n in range(30)]
    with ThreadPoolExecutor(8) as pool:
        shown = list(pool.map(browser.visit_page, urls))
    assert all(
        f"<{url}>" in text and f"Number {n}." in text for n, (url, text) in enumerate(zip(urls, shown, strict=True))
    )


def test_a_link_belongs_to_the_page_that_showed_it_after_its_redirect(browser, site):
    site.add("/docs/v2/", page('See <a href="next.html">the next page</a> for all the rest of it.'))
    site.add("/docs/v2/next.html", page(FACT))
    assert "(./next.html)" in browser.visit_page(
        site.add("/go", Response(status=302, headers={"Location": "/docs/v2/"}))
    )
    browser.visit_page(site.add("/elsewhere/", page("Other.")))
    assert FACT in browser.visit_page("./next.html")


def test_an_anchor_or_a_label_opens_at_its_place(browser, site):
    url = site.add("/a", page(*filler(33), f"</p><h2 id='größe'>Size</h2><p>{FACT}", *filler(30)))
    shown = browser.visit_page(f"{url}#gr%C3%B6%C3%9Fe")
    assert browser.viewport.startswith("## Size")
    browser.visit_page(site.add("/b", page("Other.")))
    browser.visit_page(shown[shown.index("[@") :][:10])
    assert browser.viewport.startswith("## Size")


@pytest.mark.parametrize(
    "wanted",
    ["東京", "ightho", "Z_BEST_SPEED", "across a line", "it's a linked word here", "f(x) + [1]", "ACROSS*line"],
)
def test_find_sees_text_as_a_person_does(browser, site, wanted):
    text = "首都は東京です。 A lighthouse, <code>Z_BEST_SPEED</code> across<br>a line, "
    text += "it’s a <a href='/x'>linked</a> <b>word</b> here: f(x) + [1]"
    browser.visit_page(site.add("/a", page(*filler(30), text, title="T")))
    assert browser.find_on_page(wanted).startswith("1 hit ")
    assert "Z_BEST_SPEED" in browser.viewport


def test_find_next_lists_the_rest(browser, site):
    browser.visit_page(site.add("/a", page(*(f"{text} needle-{n}." for n, text in enumerate(filler(40))))))
    shown = browser.find_on_page("needle")
    assert shown.startswith("40 hits")
    while more := browser.find_next():
        shown += more
    assert all(f"needle-{n}." in shown for n in range(40))


def test_by_default_it_opens_neither_files_nor_private_hosts(site):
    browser = SimpleTextBrowser()
    assert "Refused" in browser.visit_page(f"file://{__file__}")
    assert "--allow-host" in browser.visit_page(site.add("/a", "text"))


def test_the_end_of_a_long_definition_is_found_by_its_term_and_shown_with_it(browser, site):
    entry = "<dt>class {}(size)<dd>" + "".join(f"<p>{text}" for text in filler(8)) + "<p>The default is {}."
    entries = "".join(entry.format(name, number) for number, name in enumerate(["Pond", "Lake", "Well", "Tank"] * 3))
    browser.viewport_size = 1800
    shown = browser.visit_page(
        site.add("/a", page(f"</p><dl>{entries}{entry.format('Cistern', 99)}</dl>")), "Cistern default"
    )
    assert "The default is 99." in shown
    assert "class Cistern) " in shown
