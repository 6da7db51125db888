"""Struck-out text, notes that open at a click, and long headers."""

import pytest

from tests.documents.test_html import PROSE, both_modes, text

LINE = "text-decoration: line-through"


@both_modes
@pytest.mark.parametrize(
    ("style", "old"),
    [
        ("", f'<span style="{LINE}">120</span>'),
        ("", '<font style="color:red;TEXT-DECORATION:underline LINE-THROUGH red">120</font>'),
        ("", '<span style="text-decoration-line:line-through">12</span><s>0</s>'),
        ("", '<span class="line-through">120</span>'),
        ("", f'<strike><span style="{LINE}">120</span></strike>'),
        (f"/* old {{ */ .a, p > .was {{ color: grey; {LINE} }}", '<span class="was">120</span>'),
        (
            f"@import 'x'; @media screen {{ #old {{ {LINE} }} }} span {{ text-decoration: none }}",
            "<span id=old>120</span>",
        ),
        (
            f"p:-odd(x) {{ {LINE} }} :is(.a, .b) {{ {LINE} !important }}",
            '<span class=b style="text-decoration:none">120</span>',
        ),
    ],
)
def test_struck_text_is_marked_however_it_is_struck(style, old, whole_page):
    written = text(f"<style>{style}</style><p>It costs {old} 95 crowns.", whole_page=whole_page)
    assert written == "It costs ~~120~~ 95 crowns."


@pytest.mark.parametrize(
    "style",
    [
        f".a:hover {{ {LINE} }}",
        f".a::before {{ {LINE} }}",
        f"@media print {{ .a {{ {LINE} }} }}",
        f"/* .a {{ {LINE} }} */",
        f".a {{ {LINE} }} .a {{ text-decoration: none }}",
        f"p .a {{ text-decoration: underline }} .a {{ {LINE} }}",
        f".done .a {{ {LINE} }}",
    ],
)
def test_a_rule_that_does_not_apply_strikes_nothing(style):
    assert text(f'<style>{style}</style><p>It costs <span class="a">120</span>.') == "It costs 120."


@both_modes
def test_each_block_in_a_strike_is_marked(whole_page):
    assert text("<del>Old<p>One</p><ul><li>Two</ul></del>", whole_page=whole_page) == "~~Old~~\n\n~~One~~\n\n- ~~Two~~"
    table = f'<table><tr><th>Day<th>Boat<tr style="{LINE}"><td>Monday<td>Tern<tr><td>Friday<td>Skua</table>'
    assert "| ~~Monday~~ | ~~Tern~~ |\n| Friday | Skua |" in text(table, whole_page=whole_page)


NOTE = "Counted at low tide only."


@pytest.mark.parametrize(
    ("mark", "after"),
    [
        (f'<span class="footnote">1<span style="display:none">{NOTE}</span></span>', ""),
        (f'<span class="footnote">1<span class="footnote-body">{NOTE}</span></span>', ""),
        (f"<sup>1</sup><span hidden>{NOTE}</span>", ""),
        (f'<sup>*</sup><span role="tooltip" class="popup">{NOTE}</span>', ""),
        (f'<span class="sidenote" aria-hidden="true">{NOTE}</span>', ""),
        (f'<span class="note" hidden>{NOTE}</span>', ""),
        (f'<sup title="{NOTE}">1</sup>', ""),
        ('<sup><a href="#x">1</a></sup>', f'<div class="popup" id="x" hidden>{NOTE}</div>'),
        ('<a href="#x">[1]</a>', f'</main><ol style="display:none"><li id="x">{NOTE}</ol>'),
        ('<button aria-describedby="x">1</button>', f'<div id="x" role="tooltip">{NOTE}</div>'),
        ("<sup>1</sup>", f'<aside role="doc-footnote" hidden>{NOTE}</aside>'),
        (f'<sup>1</sup><span class="footnote" hidden>{NOTE}</span>', f"<ol><li>{NOTE}</ol>"),
    ],
)
def test_a_folded_note_is_read_once_and_apart_from_the_figure(mark, after):
    written = text(f"<main>{PROSE}<p>The number of nests is 412{mark} this year.</p>{after}</main>")
    assert written.count(NOTE) == 1
    assert "4121" not in written
    assert "1Counted" not in written


def test_other_hidden_text_still_goes():
    hidden = (
        '<span hidden>Your link was copied.</span><a href="#m">Open the menu</a></p><p id=m hidden>Sign in to go on.'
    )
    written = text(f"<main>{PROSE}<p>The number of nests is 412. {hidden}</main>")
    assert "copied" not in written
    assert "Sign in" not in written


@pytest.mark.parametrize(
    "rows",
    [
        "<tr><td>Scope<td colspan=2>{}<tr><td>Fee<td>1<td>2",
        "<tr><th colspan=2>{}<th>Note<tr><th>Day<th>Night<th>Any<tr><td>1<td>2<td>3",
        "<tr><th>A<th colspan=2>Fees<tr><th>B<th>{}<th>Night<tr><td>1<td>2<td>3",
        "<tr><th rowspan=2>{}<th colspan=2>Fees<tr><th>Day<th>Night<tr><td>1<td>2<td>3",
    ],
)
def test_a_long_header_is_whole_exactly_once(rows):
    long = "The permit covers work on any quay. " * 12 + "It lapses after 90 days."
    written = text(f"<table>{rows.format(long)}</table>")
    assert written.count(long) == 1
    assert "days. / The permit" not in written
