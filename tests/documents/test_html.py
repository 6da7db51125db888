import random

import pytest

from open_deep_research import MarkdownConverter
from open_deep_research.core.errors import DocumentError

PROSE = "<p>" + "The tide rises twice a day along this coast, and the harbour empties between. " * 10 + "</p>"
MENU = "".join(f'<li><a href="/{n}">Junk {n}</a></li>' for n in range(8))
both_modes = pytest.mark.parametrize("whole_page", [False, True])


def read(body, **options):
    return MarkdownConverter().convert_bytes(f"<!doctype html>{body}".encode(), **options)


def text(body, **options):
    return read(body, **options).text_content


@both_modes
@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("<h2>A\n title</h2><p>One</p><p>Z_BEST_SPEED * 2</p>", "## A title\n\nOne\n\nZ_BEST_SPEED * 2"),
        ("2<sup>64</sup> and 1,234<sup>5</sup>", "2^64 and 1,234^5"),
        ("x<sup>2</sup>y, e<sup>i + 1</sup>, 1<sup>st</sup>", "x^(2)y, e^(i + 1), 1st"),
        ("101<sub>2</sub> a<sub>i</sub>", "101_2 a_i"),
        ("<b>bold </b>and <del>gone</del>", "**bold** and ~~gone~~"),
        ("<ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>", "- a\n  - b\n- c"),
        ('<ol start="3"><li>a<li value="7">b<li>c</ol>', "3. a\n7. b\n8. c"),
        ('<ol type="a"><li>x<li>y</ol><ol type="I" start="4"><li>z</ol>', "a. x\nb. y\n\nIV. z"),
        ('<ol type="A"><li>x<ol style="list-style-type: lower-roman"><li>y<li>z</ol></ol>', "A. x\n   i. y\n   ii. z"),
        (
            '<svg><title>Catch</title><defs><text>unused</text></defs><text><tspan x="0">Cod</tspan>'
            '<tspan x="0">12 t</tspan></text><foreignObject><p>Hake</p></foreignObject></svg>'
            "<svg><title>Icon</title></svg>",
            "[Picture: Catch; Cod 12 t; Hake]",
        ),
        ("<dl><dt>a<dt>b<dd>one<dt>c<dd>two</dl>", "a\nb\n: one\n\nc\n: two"),
        ('<pre><code class="language-py">if a:\n\n\n    b &lt; 1</code></pre>', "```py\nif a:\n\n\n    b < 1\n```"),
        ("<pre>```\nx</pre>", "````\n```\nx\n````"),
        ("<ol><li>Run<pre>a\n  b</pre></ol>", "1. Run\n\n   ```\n   a\n     b\n   ```"),
        ("<blockquote><p>a<p>b</blockquote>", "> a\n>\n> b"),
        ('<math alttext="{\\displaystyle a^2}"><mi>a</mi></math>', "$a^2$"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>10</mn></msup></mfrac></math>", r"$\frac{1}{x^{10}}$"),
        ('<span class="katex"><math><mi>x</mi></math><span aria-hidden="true">x</span></span>', "$x$"),
        ('<img src="a.png" alt="A chart"><img src="dot.gif" width="1">', "![A chart](a.png)"),
        ('<a href="a?id=1&utm_source=x" title="t">kept</a>', "[kept](a?id=1)"),
        ('<a href="#x">a</a> <a href="javascript:f()">b</a> <a href="data:,x">c</a>', "a b c"),
        ('<a href="a b(1">odd</a>', "[odd](a%20b%281)"),
    ],
)
def test_markdown(body, markdown, whole_page):
    assert text(body, whole_page=whole_page) == markdown


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("H<sub>2</sub>O", "H2O"),
        ('10<span style="vertical-align: super">3</span>', "10^3"),
        ("<b>W</b>ord hy&shy;phen", "Word hyphen"),
        ('<a href="a"><h3>Card</h3><p>Teaser</p></a>', "### [Card](a)\n\nTeaser"),
        ('<pre><a href="a">a.txt</a> 1K\n<a href="b">b.txt</a> 2K</pre>', "[a.txt](a) 1K\n[b.txt](b) 2K"),
        ('<meta http-equiv="refresh" content="0; URL=new.html">', "[This page redirects](new.html)"),
        ('<frameset><frame src="a.html"></frameset>', "[Embedded frame](a.html)"),
    ],
)
def test_main_content_markdown(body, markdown):
    assert text(body) == markdown


@both_modes
@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        (
            "<tr><th rowspan=2>Port<th colspan=2>Tide<tr><th>High<th>Low"
            "<tr><td rowspan=2>Brest<td>7<td>1<tr><td colspan=2>n/a",
            ["| Port | Tide / High | Tide / Low |", "| Brest | 7 | 1 |", "| Brest | n/a | n/a |"],
        ),
        (
            "<tr><th>a<th>b<th>c<tr><td>1<td><td rowspan=0>x|y<tr><td>2",
            ["| a | b | c |", r"| 1 | | x\|y |", r"| 2 | | x\|y |"],
        ),
        (
            "<tr><th colspan=2>Acme<tr><th>Founders<td><ul><li>Ann<li>Bo</ul><tr><th>Staff<td>12<br>14",
            ["Acme", "", "| | |", "| Founders | Ann; Bo |", "| Staff | 12; 14 |"],
        ),
        (
            "<tr><td>Item<td><td colspan=2>2021<tr><td>Sales<td><td>$<td>10<tr><td>Cost<td><td><td>4",
            ["| Item | 2021 |", "| Sales | $10 |", "| Cost | 4 |"],
        ),
        (
            "<tr><td>Day<td colspan=2>Sum<tr><td>1<td>5<td><tr><td>2<td><td>6",
            ["| Day | Sum | Sum |", "| 1 | 5 | |", "| 2 | | 6 |"],
        ),
        (
            '<tr><th>Port<th>Fuel<th>Ice<tr><td>Brest <i title="Flag"></i><td><i aria-hidden="true" title="No"></i>'
            '<td><svg aria-label="Yes"></svg><tr><td>Cork<td><svg><title>Soon</title></svg>'
            '<td><i aria-hidden="true">✓</i>',
            ["| Port | Fuel | Ice |", "| Brest | No | Yes |", "| Cork | Soon | ✓ |"],
        ),
        ("<tr><td><h1>Title</h1><p>Text<td>Side", ["# Title", "", "Text", "", "Side"]),
    ],
)
def test_tables(rows, lines, whole_page):
    written = text(f"<table>{rows}</table>", whole_page=whole_page).splitlines()
    assert [line for line in written if not line.startswith("|---")] == lines


def test_every_value_stands_under_its_own_header():
    rng = random.Random(3)
    for _ in range(100):
        height, width = rng.randint(1, 6), rng.randint(2, 5)
        slots, body = {}, "<tr><th>row" + "".join(f"<th>h{column}" for column in range(width))
        for row in range(height):
            body += f"<tr><td>r{row}"
            for column in range(width):
                if (row, column) in slots:
                    continue
                down = rng.randint(1, min(3, height - row))
                across = rng.randint(1, 2) if column + 1 < width and (row, column + 1) not in slots else 1
                value = rng.choice(["", f"v{row}{column}"])
                slots |= {(row + i, column + j): value for i in range(down) for j in range(across)}
                body += f"<td rowspan={down} colspan={across}>{value}"
        lines = text(f"<table>{body}</table>").splitlines()[2:]
        got = [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines]
        assert got == [[slots[row, column] for column in range(width)] for row in range(height)]


@both_modes
def test_links_resolve_against_the_address_and_base(whole_page):
    options = {"url": "https://example.org/a/b.html", "whole_page": whole_page}
    assert text('<a href="../c#d">x</a> <a href="b.html#e">y</a>', **options) == "[x](https://example.org/c#d) y"
    assert text('<base href="/z/"><a href="c">x</a>', **options) == "[x](https://example.org/z/c)"


@both_modes
def test_anchors_are_offsets_into_the_text(whole_page):
    body = (
        f'{PROSE}<section id="s"><h2>Neap <a name="mid"></a>tides</h2></section><dl><dt id="f">f(x)<dd>Does</dl>'
        '<table><tr><th>a<th>b<tr id="r"><td>one<td>two</table><pre id="c">code</pre>'
    )
    document = read(body, whole_page=whole_page)
    opens = {name: document.text_content[offset:][:5] for name, offset in document.anchors.items()}
    assert opens == {"s": "## Ne", "mid": "tides", "f": "f(x)\n", "r": "| one", "c": "```\nc"}


@pytest.mark.parametrize(
    "furniture",
    [
        f"<nav>{MENU}</nav>",
        f'<div role="navigation">{MENU}</div>',
        f"<div><ul>{MENU}</ul></div>",
        f'<ul class="mainMenu">{MENU}</ul>',
        "<footer>Junk, all rights reserved</footer>",
        '<div class="cookie-banner">Junk is stored on your device.</div>',
        '<p style="display: none">Junk</p>',
        "<form><label>Junk</label><button>Send</button></form>",
        "<div>" + '<div><h3><a href="/x">Junk</a></h3><p>A teaser of some length.</p></div>' * 4 + "</div>",
    ],
)
def test_furniture_goes_unless_the_whole_page_is_wanted(furniture):
    body = f"<div><h1>Tides</h1>{PROSE}</div>{furniture}"
    assert "Junk" not in text(body)
    assert "harbour empties" in text(body)
    assert "Junk" in text(body, whole_page=True)


@pytest.mark.parametrize(
    "content",
    [
        '<section id="cookie-objects"><h2>Kept</h2></section>',
        '<div class="post tag-newsletter has-sidebar">Kept</div>',
        '<aside class="footnote"><a href="a">Kept</a></aside>',
        '<table><tr><th>Party<th>Vote<tr><td>A<td class="share">Kept</table>',
        '<table><tr><th>Plan<th>Has it<tr><td>A<td><span class="sr-only">Kept</span></table>',
        '<div role="tabpanel" hidden>Kept</div>',
        f'<div style="display:none">Kept{PROSE}</div>',
        '<div class="comments"><p>Kept</p></div>',
        '<nav class="pagination"><a href="?page=2">Kept</a></nav>',
        '<h2>See also</h2><ul><li><a href="a">Kept</a><li><a href="b">b</a><li><a href="c">c</a></ul>',
        '<h3><button aria-expanded="false">Kept</button></h3>',
        '<div aria-hidden="true"><dl><dd hidden>Kept</dd></dl><pre>x</pre></div>',
    ],
)
def test_content_that_looks_like_furniture_stays(content):
    assert "Kept" in text(f"<main><h1>Tides</h1>{PROSE * 3}{content}</main>")


@pytest.mark.parametrize("wrapper", ["main", "article", "div"])
@pytest.mark.parametrize(
    ("content", "markdown"),
    [
        (
            '<div class="berth popular"><h2>Pontoon</h2><p>€30 a night</p><button>Book</button></div>',
            "## Pontoon\n\n€30 a night",
        ),
        ('<div id="catch-share">Cod makes up a third.</div>', "Cod makes up a third."),
        ('<div class="related-studies"><p>As <a href="a">Lee and Park</a> found.</div>', "As [Lee and Park](a) found."),
        ('<div class="chart-footer">Source: <a href="a">Port of Brest</a></div>', "Source: [Port of Brest](a)"),
        (
            '<div class="cookie"><h2>Shortbread</h2><ul><li>Butter<li>Flour</ul></div>',
            "## Shortbread\n\n- Butter\n- Flour",
        ),
        (
            '<form><h2>Rope</h2><p>£12 a metre</p><input name="length"><button>Buy</button></form>',
            "## Rope\n\n£12 a metre\n\n[Form: GET ? | length]",
        ),
        ('<p><span class="sr-only">£4.50</span><span aria-hidden="true">£4<sup>50</sup></span>', "£4.50"),
        ('<p><span aria-hidden="true">Mon</span><span class="visually-hidden">Monday</span>', "Monday"),
        ('<p><span class="sr-only">Fee </span><span aria-hidden="true">£4</span>', "Fee £4"),
        ('<button>Dogs</button><div style="display:none">On a lead.</div>', "Dogs\n\nOn a lead."),
        ("<div>Can I swim?</div><div hidden>No.</div>", "Can I swim?\n\nNo."),
        ('<button aria-controls="a">Showers</button><hr><div id="a" hidden>Free.</div>', "Showers\n\nFree."),
    ],
)
def test_a_block_is_judged_by_what_it_holds(content, markdown, wrapper):
    assert text(f"<{wrapper}><h1>Tides</h1>{PROSE}{content}</{wrapper}>").endswith(f"between.\n\n{markdown}")


@pytest.mark.parametrize(
    "furniture",
    [
        f'<div class="related"><h2>More</h2><ul>{MENU}</ul></div>',
        '<div class="popular"><h3><a href="a">A £5 lunch</a></h3><h3><a href="b">Ten walks</a></h3></div>',
        '<div class="newsletter"><h2>Our letter</h2><p>Every week.</p><form><input type="email"></form></div>',
        '<div class="share">Tell a friend <button>Post</button></div>',
        '<div class="ad">Advertisement</div>',
        f"<button>Sections</button><ul hidden>{MENU}</ul>",
    ],
)
def test_furniture_within_the_content_goes(furniture):
    assert text(f"<main><h1>Tides</h1>{PROSE * 3}{furniture}</main>").endswith("between.")


@pytest.mark.parametrize("contents", ['<ul class="toc">{}</ul>', "<nav><ul>{}</ul></nav>"])
def test_a_contents_page_keeps_its_links(contents):
    links = contents.format('<li><a href="a">Neaps</a><li><a href="b">Springs</a>')
    assert text(f"<h2>Kinds of tide</h2>{links}") == "## Kinds of tide\n\n- [Neaps](a)\n- [Springs](b)"


def test_a_title_in_a_plain_block_outlives_the_links_beside_it():
    header = f'<div class="header"><div>{MENU}</div><div><div class="title">Buoy Class Reference</div></div></div>'
    assert text(f"<title>Sea: Buoy Class Reference</title>{header}{PROSE}").startswith(
        "Buoy Class Reference\n\nThe tide"
    )


@pytest.mark.parametrize(
    "wrapper", ["form", "noscript", "header", "div class=sidebar", "div class=modal", "div hidden"]
)
def test_a_wrapper_of_the_whole_page_stays(wrapper):
    assert "harbour empties" in text(f"<body><{wrapper}>{PROSE}")


def test_a_page_of_nothing_but_menus_is_shown():
    assert text(f"<nav>{MENU}</nav>" * 3).count("Junk 7") == 3


def test_title():
    assert read("<title> Tides\n of Brest </title><h1>Other</h1>").title == "Tides of Brest"
    assert read("<svg><title>Icon</title></svg><h1>Tides</h1>").title == "Tides"


@both_modes
@pytest.mark.parametrize(
    "opening", ["<div>", "<div></b>", "<b>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<dl><dd>", "<sup>"]
)
@pytest.mark.parametrize("depth", [150, 20_000])
def test_deep_nesting_keeps_the_text(opening, depth, whole_page):
    written = text(f"{opening * depth}bottom", whole_page=whole_page)
    assert "bottom" in written
    assert len(written) < 2000


def test_huge_spans_do_not_blow_up():
    body = "<table>" + "<tr><td rowspan=99999999 colspan=99999999>a<td>b" * 2000
    assert text(body).count("| a | b |") == 2000


@both_modes
def test_tag_soup_gives_clean_text_and_valid_anchors(whole_page):
    rng = random.Random(4)
    tags = "p div a b i sup sub pre code ul ol li dl dt dd table tr td th h1 h2 math msup br img nav main aside".split()  # noqa: SIM905
    extras = [
        "",
        " id=x",
        " href=y",
        " href=#z",
        " colspan=2",
        " rowspan=3",
        " hidden",
        " class=share",
        " alt=w",
        " id",
    ]
    for _ in range(300):
        pieces = [
            rng.choice([f"<{tag}{rng.choice(extras)}>", f"</{tag}>", "word ", "7", "&#0;", "&#xD800;"])
            for tag in rng.choices(tags, k=40)
        ]
        try:
            document = read("".join(pieces), whole_page=whole_page)
        except DocumentError as error:
            assert "no text" in str(error)
            continue
        assert not set(document.text_content.encode()) & set(range(9))
        assert all(0 <= offset <= len(document.text_content) for offset in document.anchors.values())


def test_a_span_wider_than_the_table_keeps_the_table():
    body = "<table><tr><th>a<th>b" + "<tr><td>1<td>2" * 50 + "<tr><td colspan=999>Note</table>"
    assert text(body).splitlines()[:3] == ["| a | b |", "|---|---|", "| 1 | 2 |"]
    assert text(body).endswith("| Note | |")


def test_menus_around_an_empty_application_come_with_a_note():
    assert (
        "Script" in read(f'<nav>{MENU}</nav><div id="app"></div><footer>Ltd</footer><script src="a"></script>').notes[0]
    )
    assert read(f"{PROSE}<script>x</script>").notes == ()
