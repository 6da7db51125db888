import random

import pytest

from open_deep_research import MarkdownConverter
from open_deep_research.documents.html.reader import EMPTY_CONTAINER, MAY_NEED_RENDERING

PROSE = f"<p>{'Water voles dig their burrows in the banks of slow rivers. ' * 6}</p>"
SCRIPT = '<script src="/app.js"></script>'
ROWS = "".join(f"<li>Burrow number {number}</li>" for number in range(10))
CARDS = "".join(f'<div class="card c{number}">Burrow number {number}</div>' for number in range(10))
SEARCH = '<form action="/find"><input name="q"></form>'


def read(content, around="", **options):
    markup = f"<!doctype html><title>Voles</title>{around}<main><h1>Voles</h1>{PROSE}{content}</main>"
    return MarkdownConverter().convert_bytes(markup.encode(), url="https://example.org/a/b?old=1", **options)


def select(values):
    return f"<form><select name=n>{''.join(f'<option>{value}' for value in values)}</select></form>"


@pytest.mark.parametrize(
    ("markup", "line"),
    [
        (SEARCH, "GET https://example.org/find? | q"),
        (f'<div role="search">{SEARCH}</div>', "GET https://example.org/find? | q"),
        (
            '<form><input type=hidden name=in value="a b"><label for=x>Río</label><input id=x name=r value=Ebro>'
            "<button name=go value=1>Buscar</button></form>",
            "GET https://example.org/a/b?in=a+b&go=1 | r “Río” = Ebro",
        ),
        (
            '<form method=POST action=c><select name=k><option value="">Any<option value=1>Bank<option>Nest</select>'
            "<label><input type=radio name=s value=m>Male</label><input type=radio name=s value=f>"
            "<button>Show</button><input type=submit value=Count></form>",
            "POST https://example.org/a/c | k: 1 (Bank), Nest | s: m (Male), f | button “Show” | button “Count”",
        ),
        (
            "<table><form action=/find><tr><td>Name<td><input name=q></form></table>",
            "GET https://example.org/find? | q",
        ),
        (select(range(2020, 1900, -1)), "GET https://example.org/a/b? | n: 1901 to 2020"),
        (f"<select id=year><option>1990<option>2000</select>{SCRIPT}", "script | year: 1990, 2000"),
    ],
)
@pytest.mark.parametrize("whole_page", [False, True])
def test_a_form_is_one_line(markup, line, whole_page):
    assert f"[Form: {line}]" in read(markup, whole_page=whole_page).text_content.splitlines()


def test_a_search_box_under_long_text_is_shown_but_one_above_it_is_not():
    markup = f"<html><div>{SEARCH}</div><h1>Voles</h1>{PROSE * 12}<form action=/rows><input name=q></form>"
    text = MarkdownConverter().convert_bytes(markup.encode()).text_content
    assert [line for line in text.splitlines() if "[Form" in line] == ["[Form: GET /rows? | q]"]


def test_a_long_list_of_options_is_cut():
    assert read(select(f"v{number}" for number in range(500))).text_content.endswith("v48, v49 and 450 more]")


def test_a_page_that_is_only_a_form_can_be_read():
    document = MarkdownConverter().convert_bytes(f"<html>{SEARCH}{SCRIPT}".encode(), url="https://example.org/")
    assert document.text_content == "[Form: GET https://example.org/find? | q]"


@pytest.mark.parametrize(
    "markup",
    [
        "<form><input name=u><input name=w type=password></form>",
        "<form><input name=cardNumber></form>",
        "<form><input name=n autocomplete=cc-number></form>",
        "<form><input name=a type=email></form>",
        "<form method=post><textarea name=comment></textarea></form>",
        f"<div hidden>{SEARCH}</div>",
        f"<nav>{SEARCH}</nav>",
        f'<div class="newsletter">{SEARCH}</div>',
    ],
)
def test_forms_that_look_nothing_up_are_left_out(markup):
    assert read(markup, around=f"<header>{SEARCH}</header>").text_content == read("").text_content


@pytest.mark.parametrize(
    "markup",
    [
        f"<ul>{ROWS}</ul><button>もっと見る</button>",
        f'<div>{CARDS}</div><p>10 / 37</p><div><a href="#">もっと見る</a></div>',
        f'<ul>{ROWS}</ul><div class="list-footer"><button>もっと見る</button></div>',
        f"<ul>{ROWS}</ul></main><button>もっと見る</button>",
        f"<div>{'<p>A burrow</p>' * 10}</div><button>もっと見る</button>",
        "<table><tr><th>A<th>B<tr><td>1<td>2<tfoot><tr><td colspan=2><button>もっと見る</button></table>",
        f'<div>{CARDS}<span role="button">もっと見る</span></div>',
        '<table><tr><th>A<th>B<tr><td>1<td>2</table><input type="button" value="もっと見る">',
    ],
)
def test_a_button_after_a_list_is_shown(markup):
    assert "[Button: もっと見る]" in read(markup + SCRIPT).text_content


@pytest.mark.parametrize(
    "markup",
    [
        f"{PROSE * 6}<button>Share</button>{SCRIPT}",
        f"<ul>{ROWS}</ul></main><footer><button>Cookies</button></footer>{SCRIPT}",
        f"<ul>{ROWS}</ul><button>Dead without a script</button>",
        f"<ul>{ROWS}</ul><button disabled>More</button>{SCRIPT}",
        f"<ul>{ROWS}</ul><button hidden>More</button>{SCRIPT}",
        f"<ul>{ROWS}</ul><button>Reply</button>" * 3 + SCRIPT,
    ],
)
def test_other_buttons_are_not(markup):
    assert "[Button" not in read(markup).text_content


@pytest.mark.parametrize(
    ("markup", "notes"),
    [
        (f"<table><tr><th>A<th>B</table>{SCRIPT}", (MAY_NEED_RENDERING, EMPTY_CONTAINER)),
        (f"<table><tr><th>A<th>B<tr><td colspan=2>Lädt</table>{SCRIPT}", (MAY_NEED_RENDERING, EMPTY_CONTAINER)),
        ('<div id="x"></div><script>fill("#x")</script>', (MAY_NEED_RENDERING, EMPTY_CONTAINER)),
        ('<div><div class="x"></div></div><script>fill(".x")</script>', (MAY_NEED_RENDERING, EMPTY_CONTAINER)),
        (f"<table><tbody id=x></tbody></table>{SCRIPT}", (MAY_NEED_RENDERING, EMPTY_CONTAINER)),
        (f'<div class="clear"></div>{SCRIPT}', ()),
        (f'<div id="x">Chargement…</div>{SCRIPT}', (MAY_NEED_RENDERING, EMPTY_CONTAINER)),
        (f'<div id="x"></div>{SCRIPT}', (EMPTY_CONTAINER,)),
        (f'<div id="ad-slot"></div>{SCRIPT}', ()),
        (f"<table><tr><th>A<th>B<tr><td>1<td>2</table>{SCRIPT}", ()),
        ("<table><tr><th>A<th>B</table>", ()),
    ],
)
def test_an_empty_container_on_a_page_with_scripts_gets_a_note(markup, notes):
    assert read(markup).notes == notes


def test_no_jumble_of_controls_loses_the_text():
    parts = [
        *(SEARCH, SCRIPT, ROWS, CARDS, "<form>", "</form>", "<table id=t>", "</table>", "<td>", "<select name>"),
        *("<option value>", "</select>", "<button>x", "</button>", "<div id=a>", "</div>", "<label for>", "<input>"),
        *("<odr-control number=0>", "<odr-control number=²>", "<input type=radio name=r>", "<a href=#>y</a>"),
    ]
    chance = random.Random(0)
    for _ in range(300):
        assert "Water voles" in read("".join(chance.choices(parts, k=12))).text_content
